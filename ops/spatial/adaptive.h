// The windows of adaptive pooling, which may differ in length.
#pragma once

#include <optional>

#include "ops/spatial/resampling.h"
#include "ops/spatial/windows.h"

namespace astern::ops {

/// `count` windows that together cover `size` elements.
struct AdaptiveWindows {
  static constexpr engine::AttributeInfo kFields[]{{"size"}, {"output_size"}};

  int64_t size = 1, count = 1;

  /// Each window's first element.
  Tensor starts(Device device) const;
  /// The windows as taps, whose weights compute each window's mean.
  Taps taps(Dtype dtype, Device device) const;
};

/// Returns the windows for each spatial dimension. Throws, naming `op`, unless `x` holds floating-point images and
/// `output_size` is valid.
Axes<AdaptiveWindows> adapt(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size);

/// The same windows as ordinary sliding ones, or nothing unless they tile the input evenly.
std::optional<SlidingWindows> as_slidings(const Axes<AdaptiveWindows>& axes);

}  // namespace astern::ops
