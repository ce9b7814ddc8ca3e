#include "astern/nn/modules/linear.h"

#include <cmath>
#include <ostream>

#include "astern/nn/init.h"
#include "core/check.h"

namespace astern::nn {

LinearImpl::LinearImpl(const LinearOptions& options) : options(options) { LinearImpl::reset(); }

void LinearImpl::reset() {
  const int64_t inputs = options.in_features(), outputs = options.out_features();
  if (inputs < 0 || outputs < 0) fail("Linear: cannot map {} features to {}; neither may be negative", inputs, outputs);
  weight = register_parameter("weight", empty({outputs, inputs}));
  bias = register_parameter("bias", options.bias() ? empty({outputs}) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() {
  const int64_t inputs = weight.size(1);
  const double bound = inputs > 0 ? 1 / std::sqrt(inputs) : 0;
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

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

}  // namespace astern::nn
