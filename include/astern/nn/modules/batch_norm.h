// Layers that normalise each channel, and can keep running statistics to use in evaluation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// `num_features` is the number of channels, and `eps` is added to each variance.
struct BatchNormOptions {
  BatchNormOptions(int64_t num_features) : num_features_(num_features) {}

  ASTERN_ARG(int64_t, num_features);
  ASTERN_ARG(double, eps) = 1e-5;
  /// The share of the running statistics that a new batch gets. With `nullopt`, all batches count alike.
  ASTERN_ARG(std::optional<double>, momentum) = 0.1;
  /// Whether each channel has a learnt weight and bias.
  ASTERN_ARG(bool, affine) = true;
  /// Without it, evaluation too normalises by the input's own statistics.
  ASTERN_ARG(bool, track_running_stats) = true;
};
/// The same for every rank.
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;
using BatchNorm3dOptions = BatchNormOptions;

/// As `BatchNormOptions`, but by default with no parameters and no running statistics.
struct InstanceNormOptions {
  InstanceNormOptions(int64_t num_features) : num_features_(num_features) {}

  ASTERN_ARG(int64_t, num_features);
  ASTERN_ARG(double, eps) = 1e-5;
  ASTERN_ARG(double, momentum) = 0.1;
  /// Whether each channel has a learnt weight and bias.
  ASTERN_ARG(bool, affine) = false;
  /// Without it, evaluation too normalises by the input's own statistics.
  ASTERN_ARG(bool, track_running_stats) = false;
};
/// The same for every rank.
using InstanceNorm1dOptions = InstanceNormOptions;
using InstanceNorm2dOptions = InstanceNormOptions;
using InstanceNorm3dOptions = InstanceNormOptions;

namespace detail {

/// The tensors of these layers: two parameters if `affine`, and three buffers if `track_running_stats`. The others are
/// undefined. All but the counter are `[num_features]`.
class ChannelStatistics {
 public:
  /// Sets the mean and the counter to 0, and the variance to 1.
  void reset_running_stats();
  /// Also sets the weight to 1 and the bias to 0.
  void reset_parameters();

  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;  ///< Only batch normalisation advances it.

 protected:
  void register_in(Module& module, int64_t num_features, bool affine, bool track_running_stats);
  Tensor normalize(const Tensor& input, int64_t spatial_dims, bool training, const BatchNormOptions& options) const;
  Tensor normalize(const Tensor& input, int64_t spatial_dims, bool training, const InstanceNormOptions& options) const;
  static void print(std::ostream& out, int64_t spatial_dims, const BatchNormOptions& options);
  static void print(std::ostream& out, int64_t spatial_dims, const InstanceNormOptions& options);
};

}  // namespace detail

/// For inputs with `D` dimensions after the channels.
template <size_t D, class Derived, class Options>
class NormImplBase : public Cloneable<Derived>, public detail::ChannelStatistics {
 public:
  NormImplBase(const Options& options) : options(options) { NormImplBase::reset(); }

  Tensor forward(const Tensor& input) {
    auto& self = static_cast<Derived&>(*this);
    if (detail::owes_hooks(self)) return detail::call_with_hooks(self, input);
    return normalize(input, D, this->is_training(), options);
  }

  void reset() override { register_in(*this, options.num_features(), options.affine(), options.track_running_stats()); }
  void pretty_print(std::ostream& out) const override { print(out, D, options); }

  Options options;
};

/// See `astern::batch_norm`. `BatchNorm1d` takes `[batch, channels]` too.
class BatchNorm1dImpl : public NormImplBase<1, BatchNorm1dImpl, BatchNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
class BatchNorm2dImpl : public NormImplBase<2, BatchNorm2dImpl, BatchNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
class BatchNorm3dImpl : public NormImplBase<3, BatchNorm3dImpl, BatchNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
ASTERN_MODULE(BatchNorm1d);
ASTERN_MODULE(BatchNorm2d);
ASTERN_MODULE(BatchNorm3d);

/// See `astern::instance_norm`. The batch dimension may be left out.
class InstanceNorm1dImpl : public NormImplBase<1, InstanceNorm1dImpl, InstanceNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
class InstanceNorm2dImpl : public NormImplBase<2, InstanceNorm2dImpl, InstanceNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
class InstanceNorm3dImpl : public NormImplBase<3, InstanceNorm3dImpl, InstanceNormOptions> {
 public:
  using NormImplBase::NormImplBase;
};
ASTERN_MODULE(InstanceNorm1d);
ASTERN_MODULE(InstanceNorm2d);
ASTERN_MODULE(InstanceNorm3d);

namespace functional {

/// The arguments of `astern::batch_norm`. `weight` and `bias` are `[channels]`, or undefined.
struct BatchNormFuncOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, bias);
  /// Whether to normalise by the batch's statistics, and update any running ones in place.
  ASTERN_ARG(bool, training) = false;
  /// The share of the running statistics that this batch gets.
  ASTERN_ARG(double, momentum) = 0.1;
  /// Added to each variance.
  ASTERN_ARG(double, eps) = 1e-5;
};

/// The arguments of `astern::instance_norm`. Each tensor is `[channels]`, or undefined.
struct InstanceNormFuncOptions {
  ASTERN_ARG(Tensor, running_mean);
  ASTERN_ARG(Tensor, running_var);
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, bias);
  /// Whether to normalise by each sample's statistics, and update any running ones in place.
  ASTERN_ARG(bool, use_input_stats) = true;
  /// The share of the running statistics that this batch gets.
  ASTERN_ARG(double, momentum) = 0.1;
  /// Added to each variance.
  ASTERN_ARG(double, eps) = 1e-5;
};

/// Training needs more than one element in each channel, and may leave the running statistics undefined.
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});
/// Unlike the layers, it needs the batch dimension: `[batch, channels, ...]`.
Tensor instance_norm(const Tensor& input, const InstanceNormFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
