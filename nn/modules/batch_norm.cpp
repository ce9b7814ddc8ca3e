#include "astern/nn/modules/batch_norm.h"

#include <ostream>
#include <string>

#include "astern/engine/ops/normalization.h"
#include "astern/nn/init.h"
#include "core/check.h"
#include "ops/normalization/running_statistics.h"

namespace astern::nn {
namespace {

// One element has no variance to normalise by.
Tensor checked_batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                          const ops::RunningStatistics& running, bool training, double eps) {
  const IntArrayRef sizes = engine::array_of(input, "batch_norm").sizes();
  if (training && sizes.size() >= 2 && input.numel() > 0 && input.numel() == sizes[1]) {
    fail(
        "batch_norm: training needs more than 1 value per channel, but the input has shape {}. Use a larger batch, or "
        "call eval()",
        sizes);
  }
  return ops::batch_norm_tracking(input, weight, bias, running, training, eps);
}

template <class Options>
void print_layer(std::ostream& out, const char* kind, int64_t spatial_dims, const Options& options) {
  const std::optional<double> momentum = options.momentum();
  out << fmt::format("torch::nn::{}{}d({}, eps={:g}, momentum={}, affine={}, track_running_stats={})", kind,
                     spatial_dims, options.num_features(), options.eps(),
                     momentum ? fmt::format("{:g}", *momentum) : "None", options.affine(),
                     options.track_running_stats());
}

}  // namespace

namespace detail {

void ChannelStatistics::register_in(Module& module, int64_t num_features, bool affine, bool track_running_stats) {
  if (num_features < 0) fail("normalisation: num_features must not be negative, but is {}", num_features);
  checked_numel(num_features, "normalisation");
  const auto channels = [&](bool is_present) { return is_present ? empty({num_features}) : Tensor(); };
  weight = module.register_parameter("weight", channels(affine));
  bias = module.register_parameter("bias", channels(affine));
  running_mean = module.register_buffer("running_mean", channels(track_running_stats));
  running_var = module.register_buffer("running_var", channels(track_running_stats));
  num_batches_tracked =
      module.register_buffer("num_batches_tracked", track_running_stats ? empty({}, kInt64) : Tensor());
  reset_parameters();
}

void ChannelStatistics::reset_running_stats() {
  if (!running_mean.defined()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

void ChannelStatistics::reset_parameters() {
  reset_running_stats();
  if (weight.defined()) init::ones_(weight);
  if (bias.defined()) init::zeros_(bias);
}

Tensor ChannelStatistics::normalize(const Tensor& input, int64_t spatial_dims, bool training,
                                    const BatchNormOptions& options) const {
  const int64_t rank = engine::array_of(input, "batch_norm").dim();
  if (rank != spatial_dims + 2 && (spatial_dims != 1 || rank != 2)) {
    fail("BatchNorm{}d: expected {}{} dimensions, but the input has shape {}", spatial_dims,
         spatial_dims == 1 ? "2 or " : "", spatial_dims + 2, input.sizes());
  }
  const bool tracks = options.track_running_stats();
  // If tracking is switched off after construction, the batch counter stops, and so a cumulative average stops changing
  // too.
  const ops::RunningStatistics running{running_mean, running_var,
                                       tracks ? options.momentum() : options.momentum().value_or(0),
                                       tracks ? num_batches_tracked : Tensor()};
  return checked_batch_norm(input, weight, bias, running, training || !tracks, options.eps());
}

Tensor ChannelStatistics::normalize(const Tensor& input, int64_t spatial_dims, bool training,
                                    const InstanceNormOptions& options) const {
  const int64_t rank = engine::array_of(input, "instance_norm").dim();
  if (rank == spatial_dims + 1) return normalize(input.unsqueeze(0), spatial_dims, training, options).squeeze(0);
  if (rank != spatial_dims + 2) {
    fail("InstanceNorm{}d: expected {} or {} dimensions, but the input has shape {}", spatial_dims, spatial_dims + 1,
         spatial_dims + 2, input.sizes());
  }
  return instance_norm(input, weight, bias, running_mean, running_var, training || !options.track_running_stats(),
                       options.momentum(), options.eps(), true);
}

void ChannelStatistics::print(std::ostream& out, int64_t spatial_dims, const BatchNormOptions& options) {
  print_layer(out, "BatchNorm", spatial_dims, options);
}

void ChannelStatistics::print(std::ostream& out, int64_t spatial_dims, const InstanceNormOptions& options) {
  print_layer(out, "InstanceNorm", spatial_dims, options);
}

}  // namespace detail

Tensor functional::batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                              const BatchNormFuncOptions& options) {
  return checked_batch_norm(input, options.weight(), options.bias(), {running_mean, running_var, options.momentum()},
                            options.training(), options.eps());
}

Tensor functional::instance_norm(const Tensor& input, const InstanceNormFuncOptions& options) {
  return astern::instance_norm(input, options.weight(), options.bias(), options.running_mean(), options.running_var(),
                               options.use_input_stats(), options.momentum(), options.eps(), true);
}

}  // namespace astern::nn
