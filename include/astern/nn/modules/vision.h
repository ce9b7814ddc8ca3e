// Sampling at a grid, as described in astern/engine/ops/sampling.h.
#pragma once

#include <variant>

#include "astern/engine/tensor.h"
#include "astern/nn/arg.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn::functional {

/// The arguments of `grid_sampler`. `align_corners` is off unless it is set.
struct GridSampleFuncOptions {
  using mode_t = std::variant<enumtype::kBilinear, enumtype::kNearest, enumtype::kBicubic>;
  using padding_mode_t = std::variant<enumtype::kZeros, enumtype::kBorder, enumtype::kReflection>;

  ASTERN_ARG(mode_t, mode) = kBilinear;
  ASTERN_ARG(padding_mode_t, padding_mode) = kZeros;
  ASTERN_ARG(optional<bool>, align_corners);
};

/// `grid_sampler` and `affine_grid_generator`.
Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleFuncOptions& options = {});
Tensor affine_grid(const Tensor& theta, IntArrayRef size, bool align_corners = false);

}  // namespace astern::nn::functional
#pragma GCC visibility pop
