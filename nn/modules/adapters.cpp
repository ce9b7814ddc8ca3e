#include "astern/nn/modules/adapters.h"

#include <ostream>

#include "core/check.h"
#include "nn/modules/forward_by.h"

namespace astern::nn {

Tensor IdentityImpl::forward(const Tensor& input) {
  return forward_by([](const Tensor& x) { return x; }, *this, input);
}

void IdentityImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Identity()"; }

Tensor FlattenImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return x.flatten(options.start_dim(), options.end_dim()); }, *this, input);
}

void FlattenImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::Flatten(start_dim=" << options.start_dim() << ", end_dim=" << options.end_dim() << ')';
}

UnflattenImpl::UnflattenImpl(int64_t dim, std::vector<int64_t> sizes) : Stateless({dim, std::move(sizes)}) {}

Tensor UnflattenImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return x.unflatten(options.dim(), options.sizes()); }, *this, input);
}

void UnflattenImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::Unflatten(dim=" << options.dim() << ", unflattened_size={";
  const char* separator = "";
  for (const int64_t size : options.sizes()) out << std::exchange(separator, ", ") << size;
  out << "})";
}

FunctionalImpl::FunctionalImpl(Function function) : function_(std::move(function)) {
  if (!function_) fail("Functional: the function is null or empty");
}

Tensor FunctionalImpl::forward(const Tensor& input) { return forward_by(std::cref(function_), *this, input); }

void FunctionalImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Functional()"; }

}  // namespace astern::nn
