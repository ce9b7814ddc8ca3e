#include "astern/nn/modules/softmax.h"

#include <ostream>

#include "core/check.h"
#include "nn/modules/forward_by.h"

namespace astern::nn {

namespace F = functional;

Tensor F::softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim(), options.dtype());
}

Tensor F::softmin(const Tensor& input, const SoftminFuncOptions& options) { return F::softmax(-input, options); }

Tensor F::log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim(), options.dtype());
}

Tensor F::gumbel_softmax(const Tensor& logits, const GumbelSoftmaxFuncOptions& options) {
  const Tensor noise = empty_like(logits).exponential_().log();
  Tensor soft = ((logits - noise) / options.tau()).softmax(options.dim());
  if (!options.hard()) return soft;
  const Tensor one_hot = zeros_like(logits).scatter_(options.dim(), soft.argmax(options.dim(), true), 1);
  return one_hot - soft.detach() + soft;
}

Tensor SoftmaxImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return F::softmax(x, options.dim()); }, *this, input);
}

Tensor SoftminImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return F::softmin(x, options.dim()); }, *this, input);
}

Tensor LogSoftmaxImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return F::log_softmax(x, options.dim()); }, *this, input);
}

Tensor Softmax2dImpl::forward(const Tensor& input) {
  const auto along_channels = [](const Tensor& x) {
    if (x.dim() != 3 && x.dim() != 4) fail("Softmax2d: the input must have 3 or 4 dimensions, but is {}", x.sizes());
    return x.softmax(-3);
  };
  return forward_by(along_channels, *this, input);
}

void SoftmaxImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Softmax(dim=" << options.dim() << ')'; }
void SoftminImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Softmin(dim=" << options.dim() << ')'; }
void Softmax2dImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Softmax2d()"; }

void LogSoftmaxImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::LogSoftmax(dim=" << options.dim() << ')';
}

}  // namespace astern::nn
