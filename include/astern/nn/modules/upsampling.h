// Interpolation, as described in astern/engine/ops/resizing.h.
#pragma once

#include <variant>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/stateless.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// As `InterpolateFuncOptions`.
struct UpsampleOptions {
  using mode_t = std::variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic,
                              enumtype::kTrilinear>;

  ASTERN_ARG(optional<std::vector<int64_t>>, size);
  ASTERN_ARG(optional<std::vector<double>>, scale_factor);
  ASTERN_ARG(mode_t, mode) = kNearest;
  ASTERN_ARG(optional<bool>, align_corners);
};
ASTERN_STATELESS_MODULE(Upsample, UpsampleOptions, const Tensor& input);

namespace functional {

/// The result's sizes, and how its elements are worked out.
struct InterpolateFuncOptions {
  /// `kLinear` is for one spatial dimension, `kBilinear` and `kBicubic` for two, and `kTrilinear` for three.
  using mode_t = std::variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic,
                              enumtype::kTrilinear, enumtype::kArea, enumtype::kNearestExact>;

  /// Exactly one of these two must be set, with a number for each spatial dimension. Scaled sizes are rounded down.
  ASTERN_ARG(optional<std::vector<int64_t>>, size);
  ASTERN_ARG(optional<std::vector<double>>, scale_factor);
  /// `kArea` is adaptive average pooling.
  ASTERN_ARG(mode_t, mode) = kNearest;
  /// Lines up the centres of the outermost elements, rather than their edges. Only for the linear and cubic modes.
  ASTERN_ARG(optional<bool>, align_corners);
  /// Whether the samples are spaced by the ratio of the sizes, rather than by `scale_factor`.
  ASTERN_ARG(optional<bool>, recompute_scale_factor);
  /// Widens the filter when shrinking, so that every element counts. Only for `kBilinear` and `kBicubic`.
  ASTERN_ARG(bool, antialias) = false;
};

/// `input` is `[batch, channels, ...]`, with 1 to 3 spatial dimensions.
Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
