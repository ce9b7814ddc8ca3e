// Linear maps that act on each spatial dimension in turn, with each new element a weighted sum of a few old ones. Each
// term of such a sum is called a tap. The tables of taps are computed from positions, inside the fused op, so a cached
// program holds none.
#pragma once

#include <vector>

#include "ops/spatial/spatial.h"

namespace astern::ops {

/// The map along one dimension. Its tensors broadcast to `[taps, new size]`, and `sources` has that shape.
struct Taps {
  int64_t size = 0;     // The dimension's size before resampling.
  Tensor sources = {};  // Each tap's int64 index, below `size`. Undefined if the dimension is unchanged.
  Tensor weights = {};  // Undefined if there is one tap, which is copied.
  /// A mask of the taps that count, or undefined if all do. A weight of zero could not replace it, since that would let
  /// a NaN through.
  Tensor is_used = {};
};

/// Replaces dimension `dim` by `[taps, new size]`, with `fill` for the taps that are not used.
Tensor gather_taps(const Tensor& x, int64_t dim, const Taps& taps, const Scalar& fill);

/// `taps` has one entry for each spatial dimension. These two functions are each other's transposes, and are not
/// differentiable.
Tensor apply_taps(const Tensor& x, const std::vector<Taps>& taps);
Tensor apply_transposed_taps(const Tensor& x, const std::vector<Taps>& taps);

template <auto apply, class Axis>
Tensor apply_taps_of(const Tensor& x, const Axes<Axis>& axes) {
  std::vector<Taps> taps;
  for (const Axis& axis : axes) taps.push_back(axis.taps(x.dtype(), x.device()));
  return apply(x, taps);
}

/// The differentiable op, for any `Axis` that has `Taps taps(Dtype, Device) const`.
template <class Axis>
Tensor resample(const char* name, const Tensor& x, const Axes<Axis>& axes) {
  return linear_map<apply_taps_of<apply_taps, Axis>, apply_taps_of<apply_transposed_taps, Axis>>(name, x, axes);
}

}  // namespace astern::ops
