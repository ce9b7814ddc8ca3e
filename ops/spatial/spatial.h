// What the ops on images and signals share. Their spatial dimensions come last, and `rank` counts them.
#pragma once

#include <array>
#include <bit>
#include <string_view>

#include "core/check.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/common/prelude.h"

namespace astern::ops {

/// Throws, naming `op`, unless `x` is `[batch, channels, ...]` or `[channels, ...]`, of which only the batch may be
/// empty.
void check_images(std::string_view op, const Tensor& x, int64_t rank);

/// Expands `values`, which holds one number or `rank` of them, to a number for each spatial dimension. Throws, naming
/// `op` and the option `what`, if a number is below `least` or too large.
Dims for_each_dim(std::string_view op, std::string_view what, IntArrayRef values, int64_t rank, int64_t least);

inline IntArrayRef spatial_sizes(const Tensor& x, int64_t rank) { return x.sizes().slice(x.dim() - rank); }
/// The shape of `x`, with other spatial sizes.
Dims with_spatial_sizes(const Tensor& x, IntArrayRef sizes);
/// `for_each_dim` for the spatial sizes of a result, which must also make a valid shape with the rest of `x`'s.
Dims output_sizes(std::string_view op, const Tensor& x, IntArrayRef sizes, int64_t rank, int64_t least);

/// 0, 1, 2 and so on up to `count`, along spatial dimension `d`.
Tensor counting_along(int64_t count, int64_t d, int64_t rank, Device device);

/// A copy of `value`, with no history. It is channels-last if `model` is a batch of such images.
Tensor laid_out_like(const Tensor& value, const Tensor& model, int64_t rank);

/// Channels that are last in memory become the last dimension while an op picks pixels, so that whole pixels move.
struct ImageOrder {
  ImageOrder(const Tensor& x, int64_t rank);

  Tensor enter(const Tensor& x) const { return trailing == 0 ? x : x.permute({0, 2, 3, 1}); }
  Tensor leave(const Tensor& x) const { return trailing == 0 ? x : x.permute({0, 3, 1, 2}); }
  /// Enters, and flattens the spatial dimensions into `pixel_dim`.
  Tensor pixels(const Tensor& x) const { return enter(x).flatten(pixel_dim(x), pixel_dim(x) + rank - 1); }
  int64_t pixel_dim(const Tensor& x) const { return x.dim() - rank - trailing; }
  /// Images that lie in this order.
  Tensor zeros(IntArrayRef sizes, const TensorOptions& options) const;

  int64_t rank;
  int64_t trailing;  // How many dimensions follow the spatial ones.
};

/// One description for each spatial dimension. An `Axis` is a plain struct of 64-bit fields, which its `kFields` names
/// for the log.
template <class Axis>
using Axes = SmallVector<Axis, 3>;

/// Axes as a list of integers, which a formula can take as an attribute.
template <class Axis>
struct AxisWords : Dims {
  using Record = Axis;
  static_assert(std::size(Axis::kFields) * sizeof(int64_t) == sizeof(Axis));
};

template <class Axis>
AxisWords<Axis> as_attributes(const Axes<Axis>& axes) {
  AxisWords<Axis> words;
  for (const Axis& axis : axes) words.append(std::bit_cast<std::array<int64_t, sizeof(Axis) / sizeof(int64_t)>>(axis));
  return words;
}
template <class Axis>
Axes<Axis> as_axes(IntArrayRef words) {
  Axes<Axis> axes;
  std::array<int64_t, sizeof(Axis) / sizeof(int64_t)> fields;
  for (size_t first = 0; first < words.size(); first += fields.size()) {
    std::copy_n(words.begin() + first, fields.size(), fields.begin());
    axes.push_back(std::bit_cast<Axis>(fields));
  }
  return axes;
}

/// `map(x, axes)`, fused, with a node named `name`. `map` is linear in `x`, so it and `transpose` are each other's
/// derivatives, and nothing is saved.
template <auto map, auto transpose, class Axis>
Tensor linear_map(const char* name, const Tensor& x, const Axes<Axis>& axes) {
  constexpr auto value = [](const Tensor& x, IntArrayRef axes) { return map(x, as_axes<Axis>(axes)); };
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef axes) {
    return linear_map<transpose, map>("TransposedMapBackward0", grad, as_axes<Axis>(axes));
  };
  const AxisWords<Axis> attributes = as_attributes(axes);
  return differentiable(name, fused_value(value, x, attributes), {wrt<"axes">(x, gradient, attributes)});
}

}  // namespace astern::ops
