// Each op checks its arguments and says which elements belong together; `standardize` does the rest.
#include "astern/engine/ops/normalization.h"

#include "engine/differentiable.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/normalization/running_statistics.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

Tensor or_undefined(const optional<Tensor>& tensor) { return tensor.value_or(Tensor()); }

// Returns `before`, followed by the dimensions from `start` up to but excluding `end`.
Dims dim_range(int64_t start, int64_t end, Dims before = {}) {
  for (int64_t dim = start; dim < end; ++dim) before.push_back(dim);
  return before;
}

// A narrow input may have float32 parameters.
void check_dtype(std::string_view op, std::string_view role, const Tensor& tensor, const Tensor& input) {
  if (tensor.dtype() != input.dtype() && tensor.dtype() != wide(input.dtype())) {
    fail("{}: the {} is {}, but the input is {}. Convert one with to()", op, role, tensor.dtype(), input.dtype());
  }
}

Grouping by_last_dims(std::string_view op, const Tensor& input, IntArrayRef shape, const Tensor& weight,
                      const Tensor& bias) {
  check_floating(op, input);
  check_read(op, input.numel());
  const int64_t first = input.dim() - std::ssize(shape);
  if (shape.empty()) fail("{}: normalized_shape must have at least one dimension", op);
  if (first < 0 || input.sizes().slice(first) != shape) {
    fail("{}: an input of shape {} does not end in the normalized_shape {}", op, input.sizes(), shape);
  }
  for (const auto& [role, tensor] : {std::pair("weight", &weight), std::pair("bias", &bias)}) {
    if (!tensor->defined()) continue;
    if (tensor->sizes() != shape) fail("{}: the {} has shape {}, but should have {}", op, role, tensor->sizes(), shape);
    check_dtype(op, role, *tensor, input);
  }
  Dims sizes = input.sizes();
  if (first == 0) sizes.insert_at(0, 1);
  const int64_t leading = std::max<int64_t>(first, 1);
  return {sizes, dim_range(leading, std::ssize(sizes)), dim_range(0, leading)};
}

void check_channels(std::string_view op, const Tensor& input, const Tensor& weight, const Tensor& bias,
                    const RunningStatistics& running = {}) {
  check_floating(op, input);
  check_read(op, input.numel());
  if (input.dim() < 2) fail("{}: the input must be [batch, channels, ...], but has shape {}", op, input.sizes());
  for (const auto& [role, tensor] :
       {std::pair("weight", &weight), std::pair("bias", &bias), std::pair("running_mean", &running.mean),
        std::pair("running_var", &running.variance)}) {
    if (!tensor->defined()) continue;
    if (tensor->numel() != input.size(1)) {
      fail("{}: an input of shape {} has {} channels, but the {} has shape {}", op, input.sizes(), input.size(1), role,
           tensor->sizes());
    }
    check_dtype(op, role, *tensor, input);
  }
}

void check_running(std::string_view op, const RunningStatistics& running, bool is_needed) {
  if (running.mean.defined() != running.variance.defined()) {
    fail("{}: running_mean and running_var must be given together", op);
  }
  if (is_needed && !running.mean.defined()) fail("{}: evaluation needs running_mean and running_var", op);
  if (records({&running.mean, &running.variance})) {
    fail("{}: there is no gradient for the running statistics. Pass them detached", op);
  }
}

Grouping by_channel(const Tensor& input) {
  const Dims others = dim_range(2, input.dim(), {0});
  return {input.sizes(), others, others};
}

// Groups the input as `[batch, groups, channels in a group, ...]`.
Grouping by_group(const Tensor& input, int64_t groups, int64_t channels_each) {
  Dims sizes = input.sizes();
  sizes[1] = channels_each;
  sizes.insert_at(1, groups);
  return {sizes, dim_range(2, std::ssize(sizes)), dim_range(3, std::ssize(sizes), {0})};
}

MemoryFormat format_for(const Tensor& input) { return format_of(array_of(input).layout()); }

// Normalises by the input's own moments and records them if `training`, and otherwise by the running ones.
Tensor with_running(Standardization how, const Tensor& input, const Tensor& weight, const Tensor& bias,
                    const RunningStatistics& running, bool training) {
  if (!training) return standardize(how, input, weight, bias, {running.mean, running.variance}).result;
  how.allows_constant_groups = true;
  const Standardized done = standardize(how, input, weight, bias);
  update_running_statistics(running, done.moments, input.numel() / std::max<int64_t>(done.moments.mean.numel(), 1));
  return done.result;
}

}  // namespace

Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight,
                  const optional<Tensor>& bias, double eps, bool /*cudnn_enable*/) {
  if (const Caster cast{"layer_norm", input})
    return layer_norm(cast(input), normalized_shape, cast(weight), cast(bias), eps);
  const Tensor scale = or_undefined(weight), shift = or_undefined(bias);
  const Grouping grouping = by_last_dims("layer_norm", input, normalized_shape, scale, shift);
  return standardize({"NativeLayerNormBackward0", grouping, MemoryFormat::Contiguous, eps}, input.contiguous(), scale,
                     shift)
      .result;
}

Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight,
                optional<double> eps) {
  if (const Caster cast{"rms_norm", input}) return rms_norm(cast(input), normalized_shape, cast(weight), eps);
  const Dtype dtype = array_of(input, "rms_norm").dtype();
  const Tensor scale =
      weight && weight->defined() ? (weight->dtype() == wide(dtype) ? *weight : weight->to(dtype)) : Tensor();
  const Grouping grouping = by_last_dims("rms_norm", input, normalized_shape, scale, {});
  const double epsilon = traits_of(wide(dtype)).epsilon;
  const Standardization how{"FusedRmsNormBackward0", grouping, format_for(input), eps.value_or(epsilon),
                            /*centres=*/false};
  return standardize(how, input, scale, {}).result;
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  double eps, bool /*cudnn_enabled*/) {
  if (const Caster cast{"group_norm", input}) return group_norm(cast(input), num_groups, cast(weight), cast(bias), eps);
  const Tensor scale = or_undefined(weight), shift = or_undefined(bias);
  check_channels("group_norm", input, scale, shift);
  if (num_groups <= 0 || input.size(1) % num_groups != 0) {
    fail("group_norm: cannot divide the {} channels of shape {} into {} groups", input.size(1), input.sizes(),
         num_groups);
  }
  // Any number of groups divides zero channels, and each group would get its own statistics.
  if (input.size(1) == 0) num_groups = 1;
  const Grouping grouping = by_group(input, num_groups, input.size(1) / num_groups);
  return standardize({"NativeGroupNormBackward0", grouping, format_for(input), eps}, input, scale, shift).result;
}

Tensor ops::batch_norm_tracking(const Tensor& input, const Tensor& weight, const Tensor& bias,
                                const RunningStatistics& running, bool training, double eps) {
  check_channels("batch_norm", input, weight, bias, running);
  check_running("batch_norm", running, !training);
  return with_running({"NativeBatchNormBackward0", by_channel(input), format_for(input), eps}, input, weight, bias,
                      running, training);
}

Tensor batch_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool training,
                  double momentum, double eps, bool /*cudnn_enabled*/) {
  return batch_norm_tracking(input, or_undefined(weight), or_undefined(bias),
                             {or_undefined(running_mean), or_undefined(running_var), momentum}, training, eps);
}

Tensor instance_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                     const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool use_input_stats,
                     double momentum, double eps, bool /*cudnn_enabled*/) {
  const Tensor scale = or_undefined(weight), shift = or_undefined(bias);
  const RunningStatistics running{or_undefined(running_mean), or_undefined(running_var), momentum};
  check_channels("instance_norm", input, scale, shift, running);
  check_running("instance_norm", running, !use_input_stats);
  const Grouping grouping = use_input_stats ? by_group(input, input.size(1), 1) : by_channel(input);
  return with_running({"NativeBatchNormBackward0", grouping, MemoryFormat::Contiguous, eps}, input.contiguous(), scale,
                      shift, running, use_input_stats);
}

}  // namespace astern
