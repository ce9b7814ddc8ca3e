// Ops that bring parts of a tensor to zero mean and unit variance, then multiply by `weight` and add `bias`. Either may
// be absent, and all tensors have one floating-point dtype. `eps` is added to the variance. A last `bool` lets LibTorch
// choose cuDNN, and has no bearing on the result.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Normalises over the last dimensions, which have `normalized_shape`, as do the weight and the bias.
Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight = {},
                  const optional<Tensor>& bias = {}, double eps = 1e-5, bool cudnn_enable = true);

/// The same, but only divides by the root mean square. `eps` is by default the dtype's machine epsilon.
Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight = {},
                optional<double> eps = nullopt);

// The rest take `[batch, channels, ...]`. Their other tensors have one element for each channel.

/// Normalises each of `num_groups` runs of channels in each sample.
Tensor group_norm(const Tensor& input, int64_t num_groups, const optional<Tensor>& weight = {},
                  const optional<Tensor>& bias = {}, double eps = 1e-5, bool cudnn_enabled = true);

/// If `training`, normalises each channel over the whole batch, and moves any running statistics the share `momentum`
/// of the way to the batch's. Otherwise it normalises by the running statistics.
Tensor batch_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool training,
                  double momentum, double eps, bool cudnn_enabled);

/// The same, but if `use_input_stats`, it normalises each channel of each sample by itself.
Tensor instance_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                     const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool use_input_stats,
                     double momentum, double eps, bool cudnn_enabled);

}  // namespace astern
#pragma GCC visibility pop
