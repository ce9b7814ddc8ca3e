// Layers that move parts of an image to and from its channels.
#pragma once

#include "astern/nn/modules/spatial.h"

namespace astern::nn {

/// For `im2col`.
struct UnfoldOptions {
  UnfoldOptions(ExpandingArray<2> kernel_size) : kernel_size_(kernel_size) {}

  ASTERN_ARG(ExpandingArray<2>, kernel_size);
  ASTERN_ARG(ExpandingArray<2>, dilation) = 1;
  ASTERN_ARG(ExpandingArray<2>, padding) = 0;
  ASTERN_ARG(ExpandingArray<2>, stride) = 1;
};
ASTERN_SPATIAL_MODULE(Unfold, ExpandingArray<2>);

/// For `col2im`.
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

struct PixelShuffleOptions {
  PixelShuffleOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}

  ASTERN_ARG(int64_t, upscale_factor);
};
ASTERN_STATELESS_MODULE(PixelShuffle, PixelShuffleOptions, const Tensor& input);

struct PixelUnshuffleOptions {
  PixelUnshuffleOptions(int64_t downscale_factor) : downscale_factor_(downscale_factor) {}

  ASTERN_ARG(int64_t, downscale_factor);
};
ASTERN_STATELESS_MODULE(PixelUnshuffle, PixelUnshuffleOptions, const Tensor& input);

namespace functional {

using UnfoldFuncOptions = UnfoldOptions;
using FoldFuncOptions = FoldOptions;
using PixelShuffleFuncOptions = PixelShuffleOptions;
using PixelUnshuffleFuncOptions = PixelUnshuffleOptions;

Tensor unfold(const Tensor& input, const UnfoldFuncOptions& options);
Tensor fold(const Tensor& input, const FoldFuncOptions& options);
Tensor pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options);
Tensor pixel_unshuffle(const Tensor& input, const PixelUnshuffleFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
