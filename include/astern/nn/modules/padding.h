// Layers that pad. A list holds how much to add before and after each dimension, starting with the last. A negative
// amount crops.
#pragma once

#include <variant>
#include <vector>

#include "astern/nn/modules/spatial.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// With a mirror image, in which the outermost element is not repeated.
template <size_t D>
struct ReflectionPadOptions {
  ReflectionPadOptions(ExpandingArray<2 * D> padding) : padding_(padding) {}

  ASTERN_ARG(ExpandingArray<2 * D>, padding);
};
using ReflectionPad1dOptions = ReflectionPadOptions<1>;
using ReflectionPad2dOptions = ReflectionPadOptions<2>;
using ReflectionPad3dOptions = ReflectionPadOptions<3>;
ASTERN_SPATIAL_MODULE(ReflectionPad1d, ExpandingArray<2>);
ASTERN_SPATIAL_MODULE(ReflectionPad2d, ExpandingArray<4>);
ASTERN_SPATIAL_MODULE(ReflectionPad3d, ExpandingArray<6>);

/// With the outermost element.
template <size_t D>
struct ReplicationPadOptions {
  ReplicationPadOptions(ExpandingArray<2 * D> padding) : padding_(padding) {}

  ASTERN_ARG(ExpandingArray<2 * D>, padding);
};
using ReplicationPad1dOptions = ReplicationPadOptions<1>;
using ReplicationPad2dOptions = ReplicationPadOptions<2>;
using ReplicationPad3dOptions = ReplicationPadOptions<3>;
ASTERN_SPATIAL_MODULE(ReplicationPad1d, ExpandingArray<2>);
ASTERN_SPATIAL_MODULE(ReplicationPad2d, ExpandingArray<4>);
ASTERN_SPATIAL_MODULE(ReplicationPad3d, ExpandingArray<6>);

/// With zeros.
template <size_t D>
struct ZeroPadOptions {
  ZeroPadOptions(ExpandingArray<2 * D> padding) : padding_(padding) {}

  ASTERN_ARG(ExpandingArray<2 * D>, padding);
};
using ZeroPad1dOptions = ZeroPadOptions<1>;
using ZeroPad2dOptions = ZeroPadOptions<2>;
using ZeroPad3dOptions = ZeroPadOptions<3>;
ASTERN_SPATIAL_MODULE(ZeroPad1d, ExpandingArray<2>);
ASTERN_SPATIAL_MODULE(ZeroPad2d, ExpandingArray<4>);
ASTERN_SPATIAL_MODULE(ZeroPad3d, ExpandingArray<6>);

/// With `value`.
template <size_t D>
struct ConstantPadOptions {
  ConstantPadOptions(ExpandingArray<2 * D> padding, double value) : padding_(padding), value_(value) {}

  ASTERN_ARG(ExpandingArray<2 * D>, padding);
  ASTERN_ARG(double, value);
};
using ConstantPad1dOptions = ConstantPadOptions<1>;
using ConstantPad2dOptions = ConstantPadOptions<2>;
using ConstantPad3dOptions = ConstantPadOptions<3>;
ASTERN_SPATIAL_MODULE(ConstantPad1d, ExpandingArray<2>, double);
ASTERN_SPATIAL_MODULE(ConstantPad2d, ExpandingArray<4>, double);
ASTERN_SPATIAL_MODULE(ConstantPad3d, ExpandingArray<6>, double);

namespace functional {

/// For `pad`, which does what any of the layers does.
struct PadFuncOptions {
  /// What fills the new places: `value`, a mirror image, the outermost element, or the opposite end.
  using mode_t = std::variant<enumtype::kConstant, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}

  /// Two amounts for each padded dimension, starting with the last.
  ASTERN_ARG(std::vector<int64_t>, pad);

  ASTERN_ARG(mode_t, mode) = kConstant;
  /// For `kConstant` alone.
  ASTERN_ARG(double, value) = 0;
};

/// Modes other than `kConstant` pad 1 to 3 dimensions, before which there must be one or two more.
Tensor pad(const Tensor& input, const PadFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
