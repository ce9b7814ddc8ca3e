// Layers that normalise each sample by itself, in training and in evaluation alike.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <utility>
#include <vector>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// `normalized_shape` is the input's last sizes, over which it is normalised. `eps` is added to the variance.
struct LayerNormOptions {
  LayerNormOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}

  ASTERN_ARG(std::vector<int64_t>, normalized_shape);
  ASTERN_ARG(double, eps) = 1e-5;
  /// Whether there are a learnt weight and bias.
  ASTERN_ARG(bool, elementwise_affine) = true;
};

/// See `astern::layer_norm`.
class LayerNormImpl : public Cloneable<LayerNormImpl> {
 public:
  LayerNormImpl(std::vector<int64_t> normalized_shape) : LayerNormImpl(LayerNormOptions(std::move(normalized_shape))) {}
  explicit LayerNormImpl(LayerNormOptions options);

  Tensor forward(const Tensor& input);

  /// Sets the weight to 1 and the bias to 0.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  LayerNormOptions options;
  Tensor weight;  ///< These have `normalized_shape`, or are undefined.
  Tensor bias;
};
ASTERN_MODULE(LayerNorm);

/// `num_groups` must divide `num_channels`; that is checked in `forward`. `eps` is added to each group's variance.
struct GroupNormOptions {
  GroupNormOptions(int64_t num_groups, int64_t num_channels) : num_groups_(num_groups), num_channels_(num_channels) {}

  ASTERN_ARG(int64_t, num_groups);
  ASTERN_ARG(int64_t, num_channels);
  ASTERN_ARG(double, eps) = 1e-5;
  /// Whether each channel has a learnt weight and bias.
  ASTERN_ARG(bool, affine) = true;
};

/// See `astern::group_norm`.
class GroupNormImpl : public Cloneable<GroupNormImpl> {
 public:
  GroupNormImpl(int64_t num_groups, int64_t num_channels) : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  explicit GroupNormImpl(const GroupNormOptions& options);

  Tensor forward(const Tensor& input);

  /// Sets the weight to 1 and the bias to 0.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  GroupNormOptions options;
  Tensor weight;  ///< These are `[num_channels]`, or undefined.
  Tensor bias;
};
ASTERN_MODULE(GroupNorm);

/// The terms of the formula below. `forward` throws unless `size` is positive.
struct LocalResponseNormOptions {
  LocalResponseNormOptions(int64_t size) : size_(size) {}

  ASTERN_ARG(int64_t, size);
  ASTERN_ARG(double, alpha) = 1e-4;
  ASTERN_ARG(double, beta) = 0.75;
  ASTERN_ARG(double, k) = 1;
};

/// Divides `[batch, channels, ...]` by `(k + alpha * m)^beta`, where `m` is the mean square of the `size` nearest
/// channels. Those past the edge count as 0.
class LocalResponseNormImpl : public Cloneable<LocalResponseNormImpl> {
 public:
  LocalResponseNormImpl(int64_t size) : options(size) {}
  explicit LocalResponseNormImpl(const LocalResponseNormOptions& options) : options(options) {}

  Tensor forward(const Tensor& input);

  void reset() override {}
  void pretty_print(std::ostream& out) const override;

  LocalResponseNormOptions options;
};
ASTERN_MODULE(LocalResponseNorm);

namespace functional {

/// As `LayerNormOptions`. `weight` and `bias` have `normalized_shape`, or are undefined.
struct LayerNormFuncOptions {
  LayerNormFuncOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}

  ASTERN_ARG(std::vector<int64_t>, normalized_shape);
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, bias);
  ASTERN_ARG(double, eps) = 1e-5;
};

/// As `LayerNormFuncOptions`, with no bias.
struct RMSNormFuncOptions {
  RMSNormFuncOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}

  ASTERN_ARG(std::vector<int64_t>, normalized_shape);
  ASTERN_ARG(Tensor, weight);
  /// By default the dtype's machine epsilon.
  ASTERN_ARG(std::optional<double>, eps);
};

/// As `GroupNormOptions`. `weight` and `bias` are `[channels]`, or undefined.
struct GroupNormFuncOptions {
  GroupNormFuncOptions(int64_t num_groups) : num_groups_(num_groups) {}

  ASTERN_ARG(int64_t, num_groups);
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, bias);
  ASTERN_ARG(double, eps) = 1e-5;
};

/// The function takes the layer's options.
using LocalResponseNormFuncOptions = LocalResponseNormOptions;

/// The ops of the same names, in astern/engine/ops/normalization.h.
Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options);
Tensor rms_norm(const Tensor& input, const RMSNormFuncOptions& options);
Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options);
/// What `LocalResponseNorm` computes. The input must be floating-point, with 3 or more dimensions.
Tensor local_response_norm(const Tensor& input, const LocalResponseNormFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
