// The windows of adaptive pooling, which may differ in length.
#pragma once

#include <optional>

#include "ops/spatial/resampling.h"
#include "ops/spatial/windows.h"

namespace astern::ops {

/// `count` windows that together cover `size` elements.
struct Adaptive {
  int64_t size = 1, count = 1;

  /// Each window's first element.
  Tensor starts(Device device) const;
  /// The weights are those of a mean.
  Taps taps(Dtype dtype, Device device) const;
};

/// Throws, naming `op`, unless `x` holds floating-point images and `output_size` is valid.
Axes<Adaptive> adapt(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size);

/// The same windows, if they tile the input evenly.
std::optional<Slidings> as_slidings(const Axes<Adaptive>& axes);

}  // namespace astern::ops
