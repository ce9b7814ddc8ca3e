// Contiguous arrays of samples. Element `i` depends only on the seed, the offset and `i`, so it is the same on every
// back end and with any number of threads. Each function throws, naming `op`, if its arguments make no distribution.
#pragma once

#include <optional>
#include <string_view>

#include "ops/common/vocabulary.h"

namespace astern::ops {

/// What to draw, and from where: `generator`, or else the default one.
struct Draw {
  std::string_view op;
  IntArrayRef sizes;
  Dtype dtype;
  Device device;
  const std::optional<Generator>& generator;
};

/// These need a floating-point dtype. `uniform` never gives `to`, unless that equals `from`.
Array sample_uniform(const Draw& draw, double from, double to);
Array sample_normal(const Draw& draw, double mean, double std);
Array sample_exponential(const Draw& draw, double lambda);

/// 1 with probability `p`, and otherwise 0. A tensor `p` broadcasts to the sizes.
Array sample_bernoulli(const Draw& draw, double p);
Array sample_bernoulli(const Draw& draw, const Tensor& p);

/// Whole numbers in `[from, to)`. With no `to`, up to `last_exact_integer`.
Array sample_integers(const Draw& draw, int64_t from, std::optional<int64_t> to);

/// The end of the unbroken run of whole numbers that `dtype` holds.
int64_t last_exact_integer(Dtype dtype);

}  // namespace astern::ops
