#include "astern/nn/modules/vision.h"

#include "astern/engine/ops/sampling.h"

namespace astern::nn::functional {

// The variants list their modes in the order of the op's numbers.
Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleFuncOptions& options) {
  return grid_sampler(input, grid, static_cast<int64_t>(options.mode().index()),
                      static_cast<int64_t>(options.padding_mode().index()), options.align_corners().value_or(false));
}

Tensor affine_grid(const Tensor& theta, IntArrayRef size, bool align_corners) {
  return affine_grid_generator(theta, size, align_corners);
}

}  // namespace astern::nn::functional
