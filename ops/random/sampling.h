// Contiguous arrays of samples. Element `i` depends only on the seed, the offset and `i`, so it is the same on every
// back end and with any number of threads. Each function throws, naming `op`, if its arguments make no distribution.
#pragma once

#include <optional>
#include <string_view>

#include "ops/common/prelude.h"

namespace astern::ops {

/// The shape, dtype and device of the samples. They come from `generator`, or from the default generator if it is
/// empty.
struct SampleRequest {
  std::string_view op;
  IntArrayRef sizes;
  Dtype dtype;
  Device device;
  const std::optional<Generator>& generator;
};

/// These three need a floating-point dtype. `sample_uniform` never gives `to`, unless `to` equals `from`.
Array sample_uniform(const SampleRequest& request, double from, double to);
Array sample_normal(const SampleRequest& request, double mean, double std);
Array sample_exponential(const SampleRequest& request, double lambda);

/// 1 with probability `p`, and otherwise 0. A tensor `p` broadcasts to the sizes.
Array sample_bernoulli(const SampleRequest& request, double p);
Array sample_bernoulli(const SampleRequest& request, const Tensor& p);

/// What decides the samples of `sample_bernoulli`, so that they can be made later, and again. All are int64 numbers: a
/// sample is 1 if the low 53 of its random bits are below `limit`.
struct BernoulliDraw {
  Tensor seed, offset, limit;
};
BernoulliDraw draw_bernoulli(const SampleRequest& request, double p);
/// The samples, as bools.
Tensor samples_of(const BernoulliDraw& draw, IntArrayRef sizes, Device device);

/// Whole numbers in `[from, to)`. With no `to`, up to `last_exact_integer`.
Array sample_integers(const SampleRequest& request, int64_t from, std::optional<int64_t> to);

/// The largest integer up to which `dtype` holds every whole number exactly.
int64_t last_exact_integer(Dtype dtype);

}  // namespace astern::ops
