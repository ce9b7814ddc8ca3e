#include "astern/nn/modules/linear.h"

#include <cmath>
#include <ostream>

#include "astern/engine/ops/bilinear.h"
#include "astern/nn/init.h"
#include "core/check.h"
#include "core/layout.h"

namespace astern::nn {
namespace {

void draw_parameters(const Tensor& weight, const Tensor& bias) {
  const int64_t inputs = weight.size(1);
  const double bound = inputs > 0 ? 1 / std::sqrt(inputs) : 0;
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

}  // namespace

LinearImpl::LinearImpl(const LinearOptions& options) : options(options) { LinearImpl::reset(); }

void LinearImpl::reset() {
  const int64_t inputs = options.in_features(), outputs = options.out_features();
  if (inputs < 0 || outputs < 0) fail("Linear: cannot map {} features to {}; neither may be negative", inputs, outputs);
  checked_numel({outputs, inputs}, "Linear");
  weight = register_parameter("weight", empty({outputs, inputs}));
  bias = register_parameter("bias", options.bias() ? empty({outputs}) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() { draw_parameters(weight, bias); }

Tensor LinearImpl::forward(const Tensor& input) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);
  return functional::linear(input, weight, bias);
}

void LinearImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::Linear(in_features={}, out_features={}, bias={})", options.in_features(),
                     options.out_features(), options.bias());
}

Tensor functional::linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return bias.defined() ? astern::linear(input, weight, bias) : astern::linear(input, weight);
}

BilinearImpl::BilinearImpl(const BilinearOptions& options) : options(options) { BilinearImpl::reset(); }

void BilinearImpl::reset() {
  const Dims sizes{options.out_features(), options.in1_features(), options.in2_features()};
  if (sizes[0] < 0 || sizes[1] < 0 || sizes[2] < 0) {
    fail("Bilinear: cannot map {} and {} features to {}; none may be negative", sizes[1], sizes[2], sizes[0]);
  }
  checked_numel(sizes, "Bilinear");
  weight = register_parameter("weight", empty(sizes));
  bias = register_parameter("bias", options.bias() ? empty({sizes[0]}) : Tensor());
  reset_parameters();
}

void BilinearImpl::reset_parameters() { draw_parameters(weight, bias); }

Tensor BilinearImpl::forward(const Tensor& input1, const Tensor& input2) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input1, input2);
  return functional::bilinear(input1, input2, weight, bias);
}

void BilinearImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::Bilinear(in1_features={}, in2_features={}, out_features={}, bias={})",
                     options.in1_features(), options.in2_features(), options.out_features(), options.bias());
}

Tensor functional::bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias) {
  return astern::bilinear(input1, input2, weight, bias);
}

}  // namespace astern::nn
