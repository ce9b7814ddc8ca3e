#include "astern/nn/modules/patches.h"

#include "astern/engine/ops/convolution.h"
#include "astern/engine/ops/resizing.h"
#include "nn/modules/spatial_module.h"

namespace astern::nn {
namespace {

template <class Options>
void print(std::ostream& out, const Options& options) {
  if constexpr (std::is_same_v<Options, FoldOptions>) out << "output_size=" << options.output_size() << ", ";
  out << "kernel_size=" << options.kernel_size() << ", dilation=" << options.dilation()
      << ", padding=" << options.padding() << ", stride=" << options.stride();
}

void print(std::ostream& out, const PixelShuffleOptions& options) {
  out << "upscale_factor=" << options.upscale_factor();
}
void print(std::ostream& out, const PixelUnshuffleOptions& options) {
  out << "downscale_factor=" << options.downscale_factor();
}

}  // namespace

Tensor functional::unfold(const Tensor& input, const UnfoldFuncOptions& options) {
  return im2col(input, options.kernel_size(), options.dilation(), options.padding(), options.stride());
}

Tensor functional::fold(const Tensor& input, const FoldFuncOptions& options) {
  return col2im(input, options.output_size(), options.kernel_size(), options.dilation(), options.padding(),
                options.stride());
}

Tensor functional::pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options) {
  return astern::pixel_shuffle(input, options.upscale_factor());
}

Tensor functional::pixel_unshuffle(const Tensor& input, const PixelUnshuffleFuncOptions& options) {
  return astern::pixel_unshuffle(input, options.downscale_factor());
}

ASTERN_DEFINE_SPATIAL_MODULE(Unfold, functional::unfold)
ASTERN_DEFINE_SPATIAL_MODULE(Fold, functional::fold)
ASTERN_DEFINE_SPATIAL_MODULE(PixelShuffle, functional::pixel_shuffle)
ASTERN_DEFINE_SPATIAL_MODULE(PixelUnshuffle, functional::pixel_unshuffle)

}  // namespace astern::nn
