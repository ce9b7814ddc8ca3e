#include "astern/nn/modules/normalization.h"

#include <ostream>

#include "astern/engine/ops/normalization.h"
#include "astern/nn/init.h"
#include "core/check.h"
#include "core/layout.h"
#include "ops/common/promotion.h"

namespace astern::nn {
namespace {

void make_identity(const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) init::ones_(weight);
  if (bias.defined()) init::zeros_(bias);
}

}  // namespace

LayerNormImpl::LayerNormImpl(LayerNormOptions options) : options(std::move(options)) { LayerNormImpl::reset(); }

void LayerNormImpl::reset() {
  checked_numel(options.normalized_shape(), "LayerNorm");
  const auto make = [&] { return options.elementwise_affine() ? astern::empty(options.normalized_shape()) : Tensor(); };
  weight = register_parameter("weight", make());
  bias = register_parameter("bias", make());
  reset_parameters();
}

void LayerNormImpl::reset_parameters() { make_identity(weight, bias); }

Tensor LayerNormImpl::forward(const Tensor& input) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

void LayerNormImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::LayerNorm({}, eps={:g}, elementwise_affine={})",
                     IntArrayRef(options.normalized_shape()), options.eps(), options.elementwise_affine());
}

GroupNormImpl::GroupNormImpl(const GroupNormOptions& options) : options(options) { GroupNormImpl::reset(); }

void GroupNormImpl::reset() {
  checked_numel(options.num_channels(), "GroupNorm");
  const auto make = [&] { return options.affine() ? empty({options.num_channels()}) : Tensor(); };
  weight = register_parameter("weight", make());
  bias = register_parameter("bias", make());
  reset_parameters();
}

void GroupNormImpl::reset_parameters() { make_identity(weight, bias); }

Tensor GroupNormImpl::forward(const Tensor& input) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);
  return group_norm(input, options.num_groups(), weight, bias, options.eps());
}

void GroupNormImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::GroupNorm({}, {}, eps={:g}, affine={})", options.num_groups(), options.num_channels(),
                     options.eps(), options.affine());
}

Tensor LocalResponseNormImpl::forward(const Tensor& input) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);
  return functional::local_response_norm(input, options);
}

void LocalResponseNormImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::LocalResponseNorm({}, alpha={:g}, beta={:g}, k={:g})", options.size(), options.alpha(),
                     options.beta(), options.k());
}

Tensor functional::layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return astern::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(), options.eps());
}

Tensor functional::rms_norm(const Tensor& input, const RMSNormFuncOptions& options) {
  return astern::rms_norm(input, options.normalized_shape(), options.weight(), options.eps());
}

Tensor functional::group_norm(const Tensor& input, const GroupNormFuncOptions& options) {
  return astern::group_norm(input, options.num_groups(), options.weight(), options.bias(), options.eps());
}

Tensor functional::local_response_norm(const Tensor& input, const LocalResponseNormFuncOptions& options) {
  constexpr std::string_view op = "local_response_norm";
  ops::check_floating(op, input);
  if (input.dim() < 3) fail("{}: the input must be [batch, channels, at least one more], not {}", op, input.sizes());
  const int64_t size = options.size();
  if (size < 1) fail("{}: the size must be positive, but is {}", op, size);
  if (input.numel() == 0) return input.clone();
  checked_numel({input.numel(), size}, op);
  const Tensor squares = constant_pad_nd((input * input).flatten(2), {0, 0, size / 2, (size - 1) / 2});
  const Tensor mean_square = squares.unfold(1, size, 1).mean(-1).view(input.sizes());
  return input / (mean_square * options.alpha() + options.k()).pow(options.beta());
}

}  // namespace astern::nn
