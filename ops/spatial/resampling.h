// Linear maps that act on each spatial dimension in turn, with each new element a weighted sum of a few old ones. The
// tables are computed from positions, inside the fused op, so a cached program holds none.
#pragma once

#include <vector>

#include "ops/spatial/spatial.h"

namespace astern::ops {

/// The map along one dimension. Its tensors broadcast to `[taps, new size]`, and the first has that shape.
struct Taps {
  int64_t size = 0;     // The old one.
  Tensor sources = {};  // int64, within `size`. Undefined if the dimension stays as it is.
  Tensor weights = {};  // Undefined if there is one tap, which is copied.
  Tensor is_used = {};  // Undefined if all are. A weight of zero would let a NaN through.
};

/// Replaces dimension `dim` by `[taps, new size]`, with `fill` for those that are not used.
Tensor gather_taps(const Tensor& x, int64_t dim, const Taps& taps, const Scalar& fill);

/// With one `Taps` for each spatial dimension. These two are each other's transposes, and have no derivatives.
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
