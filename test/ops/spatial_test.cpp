#include <limits>

#include "test/support/op_table.h"

namespace astern::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Whole numbers in no order, of which the first 41 all differ.
Tensor shuffled(IntArrayRef sizes) { return (counting(sizes) * 17).remainder(41) - 20; }

TEST_CASE("convolutions give PyTorch's values, and have derivatives of two orders", "[table]") {
  // clang-format off
  check_ops({
      {"conv1d", [](In x, In w, In b) { return conv1d(x, w, b, 2, 1); },
       {shuffled({2, 1, 4}), shuffled({2, 1, 3}), shuffled({2})},
       gives({{{-185, -255}, {65, 282}}, {{-241, 305}, {303, -275}}}), "ConvolutionBackward0"},
      {"same, unbatched", [](In x, In w) { return conv1d(x, w, {}, 1, "same", 3); },
       {shuffled({1, 5}), shuffled({1, 1, 2})}, gives({{-140, 107, -280, 30, -21}}), "SqueezeBackward1"},
      {"conv2d", [](In x, In w) { return conv2d(x, w, {}, {1, 2}, {0, 1}, {2, 1}, 2); },
       {shuffled({1, 2, 3, 2}), shuffled({2, 1, 2, 2})},
       gives({{{{-161, -42}}, {{-21, 459}}}}), "ConvolutionBackward0"},
      {"conv3d", [](In x, In w) { return conv3d(x, w); }, {shuffled({1, 2, 2, 1, 2}), shuffled({1, 2, 2, 1, 1})},
       gives({{{{{158, 7}}}}}), "ConvolutionBackward0"},
      {"conv_transpose1d", [](In x, In w) { return conv_transpose1d(x, w, {}, 1, 0, 1, 2, 2); },
       {shuffled({1, 2, 2}), shuffled({2, 1, 2})},
       gives({{{9, -42, -42, 196, 0}, {100, -70, -70, 49, 0}}}), "ConvolutionBackward0"},
      {"conv_transpose2d", [](In x, In w, In b) { return conv_transpose2d(x, w, b, 2, 1, {1, 0}); },
       {shuffled({1, 1, 2, 2}), shuffled({1, 2, 2, 2}), shuffled({2})},
       gives({{{{-24, -143}, {-143, -24}, {-73, -73}}, {{35, 252}, {14, -105}, {84, 133}}}}), "ConvolutionBackward0"},
  });
  // clang-format on
}

TEST_CASE("pooling gives PyTorch's values, and has derivatives of two orders", "[table]") {
  // clang-format off
  check_ops({
      {"max, disjoint", [](In x) { return max_pool2d(x, 2); }, {shuffled({1, 1, 3, 5})},
       gives({{{{17, 10}}}}), "MaxPool2DWithIndicesBackward0"},
      {"max, overlapping", [](In x) { return max_pool2d(x, {3, 2}, 2, 1, 1, true); }, {shuffled({1, 4, 3})},
       gives({{{7, 14}, {17, 20}, {-14, 20}}}), "MaxPool2DWithIndicesBackward0"},
      {"max, dilated", [](In x) { return max_pool1d(x, 2, 4, 1, 2); }, {shuffled({2, 7})},
       gives({{14, 7}, {10, 3}}), "SqueezeBackward1"},
      {"max, 3-d", [](In x) { return max_pool3d(x, {2, 1, 2}); }, {shuffled({1, 2, 2, 3})},
       gives({{{{17}, {7}}}}), "MaxPool3DWithIndicesBackward0"},
      {"adaptive max", [](In x) { return std::get<0>(adaptive_max_pool2d(x, 2)); }, {shuffled({1, 3, 5})},
       gives({{{17, 10}, {20, 13}}}), "AdaptiveMaxPool2DBackward0"},
      {"max_unpool2d", [](In x) { return max_unpool2d(x, tensor({{{4, 0}}}).to(x.device()), {2, 3}); }, {shuffled({1, 1, 2})},
       gives({{{14, 0, 0}, {0, -3, 0}}}), "MaxUnpool2DBackward0"},
      {"mean, disjoint", [](In x) { return avg_pool2d(x, 2, {}, 0, false, true, 5); }, {shuffled({1, 1, 3, 4})},
       gives({{{{-1.2, 1.4}}}}), "AvgPool2DBackward0"},
      {"mean with padding", [](In x) { return avg_pool1d(x, 3, 2, 1, true); }, {shuffled({1, 6})},
       gives({{11. / 3, 11. / 3, -10. / 3, 0}}), "SqueezeBackward1"},
      {"mean without it", [](In x) { return avg_pool2d(x, 3, 2, 1, false, false); }, {shuffled({1, 3, 4})},
       gives({{{-1.5, 3.5}, {-5.25, 19. / 6}}}), "AvgPool2DBackward0"},
      {"adaptive mean", [](In x) { return adaptive_avg_pool2d(x, {1, 3}); }, {shuffled({1, 2, 5})},
       gives({{{7, 31. / 6, -3.5}}}), "AdaptiveAvgPool2DBackward0"},
      {"global mean", [](In x) { return adaptive_avg_pool2d(x, 1); }, {shuffled({2, 2, 2})},
       gives({{{2}}, {{-1.75}}}), "MeanBackward1"},
  });
  // clang-format on
}

TEST_CASE("padding and resizing give PyTorch's values, and have derivatives of two orders", "[table]") {
  // clang-format off
  check_ops({
      {"reflect", [](In x) { return pad(x, {2, -1, 0, 1}, "reflect"); }, {shuffled({1, 2, 3})},
       gives({{{-10, 14, -3, 14}, {0, -17, 7, -17}, {-10, 14, -3, 14}}}), "ReflectionPad2DBackward0"},
      {"replicate", [](In x) { return replication_pad1d(x, {-1, 3}); }, {shuffled({1, 3})},
       gives({{14, -10, -10, -10, -10}}), "ReplicationPad1DBackward0"},
      {"circular", [](In x) { return pad(x, {2, -1}, "circular"); }, {shuffled({1, 4})},
       gives({{14, -10, -3, 14, -10}}), "torch::autograd::CopySlices"},
      {"nearest", [](In x) { return upsample_nearest2d(x, {1, 5}); }, {shuffled({1, 1, 2, 3})},
       gives({{{{-3, -3, 14, 14, -10}}}}), "UpsampleNearest2DBackward0"},
      {"nearest-exact", [](In x) { return _upsample_nearest_exact1d(x, 5); }, {shuffled({1, 1, 3})},
       gives({{{-3, -3, 14, -10, -10}}}), "UpsampleNearestExact1DBackward0"},
      {"linear, by a scale", [](In x) { return upsample_linear1d(x, 4, false, 1.6); }, {shuffled({1, 1, 3})},
       gives({{{-3, 4.4375, 12.5, -2.5}}}), "UpsampleLinear1DBackward0"},
      {"bilinear", [](In x) { return upsample_bilinear2d(x, {3, 2}, true); }, {shuffled({1, 1, 2, 3})},
       gives({{{{-3, -10}, {2, -5}, {7, 0}}}}), "UpsampleBilinear2DBackward0"},
      {"bicubic", [](In x) { return upsample_bicubic2d(x, {1, 4}, false); }, {shuffled({1, 1, 2, 2})},
       gives({{{{-2123. / 256, -339. / 128, 851. / 128, 3147. / 256}}}}), "UpsampleBicubic2DBackward0"},
      {"antialiased", [](In x) { return _upsample_bilinear2d_aa(x, {1, 2}, false); }, {shuffled({1, 1, 1, 6})},
       gives({{{{2.875, -5.875}}}}), "UpsampleBilinear2DAaBackward0"},
      {"pixel_shuffle", [](In x) { return pixel_shuffle(x, 2); }, {shuffled({4, 1, 2})},
       gives({{{-3, -10, 14, 7}, {-17, 17, 0, -7}}}), "PixelShuffleBackward0"},
      {"pixel_unshuffle", [](In x) { return pixel_unshuffle(x, 2); }, {shuffled({1, 2, 4})},
       gives({{{-3, -10}}, {{14, 7}}, {{-17, 17}}, {{0, -7}}}), "PixelUnshuffleBackward0"},
      {"im2col", [](In x) { return im2col(x, {1, 2}, 1, {0, 1}, {1, 2}); }, {shuffled({2, 1, 3})},
       gives({{0, 14}, {-3, -10}, {0, -17}, {7, 0}}), "Im2ColBackward0"},
      {"col2im", [](In x) { return col2im(x, {2, 3}, 2, 1, 0, 1); }, {shuffled({4, 2})},
       gives({{{-3, 4, 7}, {-17, 17, -7}}}), "Col2ImBackward0"},
  });
  // clang-format on
}

TEST_CASE("max pooling takes the last NaN, or else the first of the largest, and never the padding") {
  const int64_t width = GENERATE(4, 40);  // Short windows and long ones go different ways.
  const Tensor x = full({4, width}, -kInfinity, kFloat64);
  x[1][1] = x[1][2] = 3;
  x[2][0] = x[2][2] = kNan;
  x[2][3] = kInfinity;
  x[3][1] = -0.0;
  x[3][2] = 0.0;
  x.requires_grad_();
  const auto [values, indices] = max_pool1d_with_indices(x, width + 2, {}, 1);
  CHECK_SAME(values, reals({{-kInfinity}, {3.0}, {kNan}, {-0.0}}));
  CHECK_SAME(indices, tensor({0, 1, 2, 1}).unsqueeze(1));
  CHECK_SAME(autograd::grad({values.sum()}, {x})[0], one_hot(indices.squeeze(1), width).to(kFloat64));
}

TEST_CASE("a value that is not finite reaches only the windows that hold it") {
  const Tensor x = reals({{1.0, 2.0, kNan, 4.0, 5.0}}).requires_grad_();
  const Tensor means = adaptive_avg_pool1d(x, 3);
  CHECK_SAME(means, reals({{1.5, kNan, 4.5}}));
  CHECK_SAME(autograd::grad({means}, {x}, {reals({{kInfinity, 0.0, 2.0}})})[0],
             reals({{kInfinity, kInfinity, 0.0, 1.0, 1.0}}));
}

TEST_CASE("a long window's mean is that of its elements") {
  const Tensor x = shuffled({2, 6, 7});
  CHECK_SAME(avg_pool2d(x, 6, 1), x.unfold(2, 6, 1).mean({1, 3}).unsqueeze(1), 1e-14);
}

TEST_CASE("the gradient of disjoint max pooling scatters nothing, and shares a kernel with what follows") {
  const CompiledAutograd compiled({.strict = true});
  const Tensor x = spread({2, 3, 8, 8}).requires_grad_();
  const Tensor y = max_pool2d(x.relu(), 4);
  y.backward(ones_like(y));
  const std::string program = last_program()->to_string();
  CAPTURE(program);
  CHECK(program.find("scatter") == std::string::npos);
  size_t whole_passes = 0;
  for (size_t at = program.find("kernel "); at != std::string::npos; at = program.find("kernel ", at + 1)) {
    const std::string heading = program.substr(at, program.find('\n', at) - at);
    whole_passes += heading.ends_with("[6, 64]") || heading.ends_with("[384]");
  }
  CHECK(whole_passes == 1);
}

TEST_CASE("the gradient of max pooling in pairs goes to each window's first largest, and gathers nothing") {
  const Tensor x = reals({{{1, 5, 7, 7}, {2, 3, 7, 0}}}).requires_grad_();
  const CompiledAutograd compiled({.strict = true});
  max_pool2d(x, 2).backward(reals({{{10, 20}}}));
  CHECK_SAME(x.grad(), reals({{{0, 10, 20, 0}, {0, 0, 0, 0}}}));
  CHECK(last_program()->to_string().find("gather") == std::string::npos);

  const EagerAutograd eager;
  // One more column, which no window reaches, takes the general way.
  const Tensor volume = spread({2, 3, 6, 3, 39}).requires_grad_();
  const auto gradient = [&](int64_t width) {
    const Tensor y = max_pool3d(volume.slice(-1, 0, width), {3, 1, 2});
    return autograd::grad({y}, {volume}, {spread(y.sizes())})[0];
  };
  CHECK_SAME(gradient(38), gradient(39));
}

TEST_CASE("spatial ops keep channels-last, and take empty batches and integers") {
  const std::vector<Tensor (*)(In)> ops{
      [](In x) { return conv2d(x, ones({3, 2, 2, 2}, x.options())); },
      [](In x) { return max_pool2d(x, 3, 1, 1); },
      [](In x) { return avg_pool2d(x, 2); },
      [](In x) { return reflection_pad2d(x, {1, 0, 0, 2}); },
      [](In x) { return upsample_nearest2d(x, 5); },
      [](In x) { return pixel_unshuffle(x, 2); },
  };
  const Tensor x = shuffled({2, 2, 4, 4});
  for (size_t i = 0; i < ops.size(); ++i) {
    CAPTURE(i);
    const Tensor expected = ops[i](x);
    const Tensor channels_last = ops[i](x.contiguous(MemoryFormat::ChannelsLast));
    CHECK_SAME(channels_last, expected);
    CHECK(channels_last.stride(1) == 1);
    CHECK_SAME(ops[i](x.to(kInt64)), expected.to(kInt64));
    const Tensor none = x.slice(0, 0, 0).clone().requires_grad_();
    CHECK_SAME(ops[i](none), expected.slice(0, 0, 0));
    CHECK(autograd::grad({ops[i](none).sum()}, {none})[0].sizes() == none.sizes());
  }
  const Tensor weight = ones({1, 1, 2}).requires_grad_();
  CHECK_SAME(autograd::grad({conv1d(empty({0, 1, 3}), weight).sum()}, {weight})[0], zeros({1, 1, 2}));
}

TEST_CASE("a spatial op that changes nothing still makes a copy") {
  const Tensor x = counting({1, 1, 2, 2});
  for (const Tensor& y :
       {max_pool2d(x, 1), avg_pool2d(x, 1), replication_pad2d(x, {0, 0, 0, 0}), pixel_shuffle(x, 1),
        upsample_bilinear2d(x, 2, false), im2col(x, 1, 1, 0, 1), col2im(x[0][0], {1, 2}, 1, 1, 0, 1)}) {
    y.zero_();
  }
  CHECK_SAME(x, counting({1, 1, 2, 2}));
}

TEST_CASE("a spatial op that does not fit says why") {
  const Tensor x = ones({1, 2, 4, 4}), w = ones({2, 2, 3, 3});
  CHECK_ERROR(conv2d(x, ones({1, 3, 1, 1})), "takes 3 channels, but the input of shape [1, 2, 4, 4] has 2");
  CHECK_ERROR(conv1d(x, w), "conv1d: expected 2 dimensions, or 3 with a batch, but got shape [1, 2, 4, 4]");
  CHECK_ERROR(conv2d(x, w[0]), "conv2d: expected a weight of 4 dimensions");
  CHECK_ERROR(conv2d(x, w.to(kFloat64)), "the input is float32, but the weight is float64");
  CHECK_ERROR(conv2d(x, w, ones({3})), "needs a bias of shape [2], but got [3]");
  CHECK_ERROR(conv2d(x, w, {}, 0), "conv2d: stride must be from 1");
  CHECK_ERROR(conv2d(x, w, {}, 1, INT64_MAX), "conv2d: padding must be from 0");
  CHECK_ERROR(conv2d(x, w, {}, {1, 1, 1}), "stride needs one number for each of 2");
  CHECK_ERROR(conv2d(x, w, {}, 1, 0, 2), "a kernel of [3, 3] with dilation [2, 2] does not fit in [4, 4]");
  CHECK_ERROR(conv2d(x, w, {}, 1, 0, 1, 0), "into 0 groups");
  CHECK_ERROR(conv2d(x, w, {}, 2, "same"), "needs a stride of 1");
  CHECK_ERROR(conv2d(x, w, {}, 1, "full"), "not \"full\"");
  CHECK_ERROR(conv_transpose2d(x, w, {}, 2, 0, 2), "output_padding [2, 2] must be less than the stride");
  CHECK_ERROR(conv_transpose2d(x, w, {}, 1, 3), "leaves sizes [0, 0]");
  CHECK_ERROR(convolution(x, w, {}, 1, 0, 1, false, 1, 1), "only a transposed one has output_padding");
  CHECK_ERROR(max_pool2d(x, 2, 2, 2), "padding of [2] is more than half of a kernel of [2]");
  CHECK_ERROR(max_pool2d(x, 2, 1, 1, 5), "a window holds nothing but padding");
  CHECK_ERROR(max_pool2d(ones({1, 0, 4}), 2), "only the batch may be empty");
  CHECK_ERROR(max_unpool2d(x, full_like(x, 9, kInt64), 3), "max_unpool2d: ");
  CHECK_ERROR(avg_pool2d(x, 2, 2, 0, false, true, 0), "divisor_override must not be 0");
  CHECK_ERROR(pad(x, {4, 0, 0, 0}, "reflect"), "must be less than the sizes of shape [1, 2, 4, 4]");
  CHECK_ERROR(pad(x, {5, 0, 0, 0}, "circular"), "more than once");
  CHECK_ERROR(pad(x, {-2, -2, 0, 0}, "replicate"), "crops all");
  CHECK_ERROR(pad(x, {1, 1, 1, 1}, "reflect", 2), "takes no value");
  CHECK_ERROR(pad(x, {1, 1}, "mirror"), "not \"mirror\"");
  CHECK_ERROR(upsample_bilinear2d(x.to(kInt64), 2, false), "upsample_bilinear2d: ");
  CHECK_ERROR(pixel_shuffle(x, 2), "no multiple of 2 squared");
  CHECK_ERROR(pixel_unshuffle(x, 3), "not both multiples of 3");
  CHECK_ERROR(col2im(x[0], 4, 2, 1, 0, 1), "expected [..., channels * 4, 9], but got shape [2, 4, 4]");
}

}  // namespace
}  // namespace astern::test
