// Layers that move parts of an image to and from its channels.
#pragma once

#include "astern/nn/modules/spatial.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// `im2col`: each window of `[batch, channels, height, width]`, placed as a convolution would place it, becomes a
/// column of `[batch, channels * kernel elements, windows]`.
struct UnfoldOptions {
  UnfoldOptions(ExpandingArray<2> kernel_size) : kernel_size_(kernel_size) {}

  ASTERN_ARG(ExpandingArray<2>, kernel_size);
  ASTERN_ARG(ExpandingArray<2>, dilation) = 1;
  ASTERN_ARG(ExpandingArray<2>, padding) = 0;
  ASTERN_ARG(ExpandingArray<2>, stride) = 1;
};
ASTERN_SPATIAL_MODULE(Unfold, ExpandingArray<2>);

/// `col2im`: adds such columns back into images whose height and width are `output_size`. Overlaps are summed.
struct FoldOptions {
  FoldOptions(ExpandingArray<2> output_size, ExpandingArray<2> kernel_size)
      : output_size_(output_size), kernel_size_(kernel_size) {}

  ASTERN_ARG(ExpandingArray<2>, output_size);
  ASTERN_ARG(ExpandingArray<2>, kernel_size);
  ASTERN_ARG(ExpandingArray<2>, dilation) = 1;
  ASTERN_ARG(ExpandingArray<2>, padding) = 0;
  ASTERN_ARG(ExpandingArray<2>, stride) = 1;
};
ASTERN_SPATIAL_MODULE(Fold, ExpandingArray<2>, ExpandingArray<2>);

/// `[..., c * r * r, h, w]` to `[..., c, h * r, w * r]`, where `r` is the factor.
struct PixelShuffleOptions {
  PixelShuffleOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}

  ASTERN_ARG(int64_t, upscale_factor);
};
ASTERN_STATELESS_MODULE(PixelShuffle, PixelShuffleOptions, const Tensor& input);

/// `[..., c, h * r, w * r]` to `[..., c * r * r, h, w]`, where `r` is the factor.
struct PixelUnshuffleOptions {
  PixelUnshuffleOptions(int64_t downscale_factor) : downscale_factor_(downscale_factor) {}

  ASTERN_ARG(int64_t, downscale_factor);
};
ASTERN_STATELESS_MODULE(PixelUnshuffle, PixelUnshuffleOptions, const Tensor& input);

namespace functional {

/// Each function takes the options of its layer.
using UnfoldFuncOptions = UnfoldOptions;
using FoldFuncOptions = FoldOptions;
using PixelShuffleFuncOptions = PixelShuffleOptions;
using PixelUnshuffleFuncOptions = PixelUnshuffleOptions;

/// What those layers compute.
Tensor unfold(const Tensor& input, const UnfoldFuncOptions& options);
Tensor fold(const Tensor& input, const FoldFuncOptions& options);
Tensor pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options);
Tensor pixel_unshuffle(const Tensor& input, const PixelUnshuffleFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
