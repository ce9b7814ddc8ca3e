#include <sstream>

#include "test/support/op_table.h"

namespace astern::test {
namespace {

using namespace nn;
namespace F = nn::functional;
using Sizes = std::vector<int64_t>;
using Scales = std::vector<double>;

std::string text_of(const Module& module) {
  std::ostringstream out;
  out << module;
  return out.str();
}

struct LayerRow {
  template <class Holder>
  LayerRow(const Holder& layer, const char* text, Tensor expected)
      : layer(layer), text(text), expected(std::move(expected)) {}

  AnyModule layer;
  const char* text;
  Tensor expected;
};

TEST_CASE("a layer with no parameters prints as LibTorch's does, and passes every option to its op") {
  const Tensor x = spread({2, 4, 6});
  const Tensor squares = (x * x).unfold(2, 2, 3).sum(-1);
  // clang-format off
  LayerRow rows[] = {
      {MaxPool2d(2), "MaxPool2d(kernel_size=[2, 2], stride=[2, 2], padding=[0, 0], dilation=[1, 1], ceil_mode=false)",
       max_pool2d(x, 2)},
      {MaxPool1d(MaxPool1dOptions(2).stride(3).padding(1).dilation(2).ceil_mode(true)),
       "MaxPool1d(kernel_size=2, stride=3, padding=1, dilation=2, ceil_mode=true)", max_pool1d(x, 2, 3, 1, 2, true)},
      {AvgPool1d(AvgPool1dOptions(3).stride(2).padding(1).ceil_mode(true).count_include_pad(false)),
       "AvgPool1d(kernel_size=3, stride=2, padding=1)", avg_pool1d(x, 3, 2, 1, true, false)},
      {AvgPool2d(AvgPool2dOptions({2, 3}).divisor_override(3)),
       "AvgPool2d(kernel_size=[2, 3], stride=[2, 3], padding=[0, 0])", avg_pool2d(x, {2, 3}) * 2},
      {LPPool1d(LPPool1dOptions(2, 2).stride(3)), "LPPool1d(norm_type=2, kernel_size=2, stride=3, ceil_mode=false)",
       squares.sqrt()},
      {AdaptiveAvgPool2d(AdaptiveAvgPool2dOptions({nullopt, 1})), "AdaptiveAvgPool2d(output_size=[None, 1])",
       x.mean(2, true)},
      {AdaptiveMaxPool1d(1), "AdaptiveMaxPool1d(output_size=1)", x.amax(2, true)},
      {ReflectionPad1d(2), "ReflectionPad1d(padding=[2, 2])", reflection_pad1d(x, {2, 2})},
      {ReplicationPad2d(ReplicationPad2dOptions({1, 0, 2, 3})), "ReplicationPad2d(padding=[1, 0, 2, 3])",
       replication_pad2d(x, {1, 0, 2, 3})},
      {ZeroPad2d(1), "ZeroPad2d(padding=[1, 1, 1, 1])", constant_pad_nd(x, {1, 1, 1, 1})},
      {ConstantPad1d(1, 3.5), "ConstantPad1d(padding=[1, 1], value=3.5)", constant_pad_nd(x, {1, 1}, 3.5)},
      {Upsample(UpsampleOptions().scale_factor(Scales{2})), "Upsample(scale_factor=[2], mode=kNearest)",
       x.repeat_interleave(2, 2)},
      {Upsample(UpsampleOptions().size(Sizes{4}).mode(kLinear).align_corners(true)), "Upsample(size=[4], mode=kLinear)",
       upsample_linear1d(x, 4, true)},
      {Unfold(UnfoldOptions(2).dilation({1, 2}).padding(1).stride(3)),
       "Unfold(kernel_size=[2, 2], dilation=[1, 2], padding=[1, 1], stride=[3, 3])", im2col(x, 2, {1, 2}, 1, 3)},
      {Fold(FoldOptions({3, 4}, 2)),
       "Fold(output_size=[3, 4], kernel_size=[2, 2], dilation=[1, 1], padding=[0, 0], stride=[1, 1])",
       col2im(x, {3, 4}, 2, 1, 0, 1)},
      {PixelUnshuffle(2), "PixelUnshuffle(downscale_factor=2)", pixel_unshuffle(x, 2)},
  };
  // clang-format on
  for (auto& [layer, text, expected] : rows) {
    CAPTURE(text);
    CHECK(text_of(*layer.ptr()) == std::string("torch::nn::") + text);
    CHECK_SAME(layer.forward(x), expected, 1e-14);
  }
}

TEST_CASE("a convolutional layer has LibTorch's parameters and text, and a clone has its own") {
  const Conv2d layer(Conv2dOptions(4, 6, {3, 2}).stride(2).padding({1, 0}).dilation(2).groups(2));
  CHECK(text_of(*layer) ==
        "torch::nn::Conv2d(4, 6, kernel_size=[3, 2], stride=[2, 2], padding=[1, 0], dilation=[2, 2], groups=2)");
  CHECK(layer->named_parameters().keys() == std::vector<std::string>{"weight", "bias"});
  CHECK(layer->weight.sizes() == IntArrayRef({6, 2, 3, 2}));
  const double reach = layer->weight.abs().max().item<double>() * std::sqrt(2 * 3 * 2);
  CHECK((reach > 0.7 && reach <= 1 + 1e-6));

  const auto copy = std::dynamic_pointer_cast<Conv2dImpl>(layer->clone());
  CHECK(!copy->weight.is_same(layer->weight));
  const Tensor x = rand({1, 4, 5, 5});
  CHECK_SAME(copy->forward(x), astern::conv2d(x, layer->weight, layer->bias, 2, {1, 0}, 2, 2));
}

TEST_CASE("a convolutional layer pads in its mode, with any odd element after") {
  Conv2d layer(Conv2dOptions(1, 1, {2, 3}).padding(kSame).padding_mode(kCircular).bias(false));
  CHECK(
      text_of(*layer) ==
      "torch::nn::Conv2d(1, 1, kernel_size=[2, 3], stride=[1, 1], padding='same', bias=false, padding_mode=kCircular)");
  const Tensor x = rand({1, 3, 4});
  CHECK_SAME(layer(x), astern::conv2d(pad(x, {1, 1, 0, 1}, "circular"), layer->weight));
  layer->options.padding({2, 1}).padding_mode(kReflect);
  CHECK_SAME(layer(x), astern::conv2d(pad(x, {1, 1, 2, 2}, "reflect"), layer->weight));
}

TEST_CASE("a transposed layer reaches the output size that it is asked for") {
  ConvTranspose1d layer(ConvTranspose1dOptions(2, 4, 3).stride(3).padding(1).output_padding(1).groups(2));
  CHECK(text_of(*layer) ==
        "torch::nn::ConvTranspose1d(2, 4, kernel_size=3, stride=3, padding=1, output_padding=1, groups=2)");
  const Tensor x = rand({1, 2, 3});
  const auto with = [&](int64_t extra) {
    return astern::conv_transpose1d(x, layer->weight, layer->bias, 3, 1, extra, 2);
  };
  CHECK_SAME(Sequential(layer)->forward(x), with(1));
  CHECK_SAME(layer->forward(x, Sizes{9}), with(2));
  CHECK_SAME(layer->forward(x, Sizes{1, 4, 7}), with(0));
  CHECK_ERROR(layer->forward(x, Sizes{10}), "must be from 7 to 9");
}

TEST_CASE("unpooling puts each maximum back where it was") {
  const Tensor x = reals({{1, 5, 4, 2, 9}});
  const auto [values, indices] = MaxPool1d(2)->forward_with_indices(x);
  CHECK_SAME(MaxUnpool1d(2)(values, indices), reals({{0, 5, 4, 0}}));
  CHECK_SAME(MaxUnpool1d(2)(values, indices, Sizes{5}), reals({{0, 5, 4, 0, 0}}));
  CHECK_ERROR(MaxUnpool1d(2)(values, indices, Sizes{7}), "not within a stride");
}

TEST_CASE("interpolate reaches the op for its mode") {
  const Tensor x = spread({1, 1, 3, 5});
  const auto scaled = [] { return F::InterpolateFuncOptions().scale_factor(Scales{1.5, 0.5}); };
  CHECK_SAME(F::interpolate(x, scaled().mode(kBilinear)), upsample_bilinear2d(x, {4, 2}, false, 1.5, 0.5));
  CHECK_SAME(F::interpolate(x, scaled().mode(kBicubic).recompute_scale_factor(true).antialias(true)),
             _upsample_bicubic2d_aa(x, {4, 2}, false));
  CHECK_SAME(F::interpolate(x, scaled().mode(kNearestExact)), _upsample_nearest_exact2d(x, {4, 2}, 1.5, 0.5));
  CHECK_SAME(F::interpolate(x, scaled().mode(kArea)), astern::adaptive_avg_pool2d(x, {4, 2}));
  CHECK_ERROR(F::interpolate(x, scaled().size(Sizes{1, 1})), "exactly one of size and scale_factor");
  CHECK_ERROR(F::interpolate(x[0], scaled()), "but got 2 for shape [1, 3, 5]");
  CHECK_ERROR(F::interpolate(x, scaled().mode(kLinear)), "the mode kLinear does not take shape [1, 1, 3, 5]");
  CHECK_ERROR(F::interpolate(x, scaled().align_corners(false)), "the mode kNearest does not take align_corners");
  CHECK_ERROR(F::interpolate(x, scaled().antialias(true)), "does not take antialias");
  CHECK_ERROR(F::interpolate(x, scaled().scale_factor(Scales{1, NAN})), "cannot scale");
}

TEST_CASE("an option that a spatial layer cannot honour is an error") {
  const Tensor x = ones({1, 2, 4});
  CHECK_ERROR(Conv1d(Conv1dOptions(3, 4, 1).groups(2)), "Conv1d: cannot map 3 channels to 4 in 2 groups");
  CHECK_ERROR(Conv1d(Conv1dOptions(1, 1, 1).padding(kSame).stride(2)), "needs a stride of 1");
  CHECK_ERROR(Conv2dOptions(1, 1, {1, 2, 3}), "expected one number or a list of 2, but got 3");
  CHECK_ERROR(ConvTranspose1d(ConvTranspose1dOptions(2, 1, 1).padding_mode(kReflect))(x), "must be kZeros");
  CHECK_ERROR(F::avg_pool1d(x, F::AvgPool1dFuncOptions(2).divisor_override(2)), "no divisor_override");
  CHECK_ERROR(F::pad(x, F::PadFuncOptions({1, 1}).mode(kReplicate).value(1)), "takes no value");
}

}  // namespace
}  // namespace astern::test
