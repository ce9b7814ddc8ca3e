#include "astern/nn/modules/activation.h"

#include <ostream>

namespace astern::nn {

Tensor ReLUImpl::forward(const Tensor& input) { return functional::relu(input, options); }

void ReLUImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::ReLU(" << (options.inplace() ? "inplace=true" : "") << ')';
}

Tensor functional::relu(const Tensor& input, const ReLUFuncOptions& options) {
  if (options.inplace()) return input.relu_();
  return input.relu();
}

}  // namespace astern::nn
