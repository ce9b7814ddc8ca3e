#pragma once

#include <optional>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::autograd {

/// As `Tensor::backward`, from several roots at once. `grad_tensors` is empty, or has an entry for each root.
void backward(const variable_list& tensors, const variable_list& grad_tensors = {},
              std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
              const variable_list& inputs = {});

/// The gradients of `outputs` with respect to `inputs`. No leaf's `grad()` changes, and only the nodes that lead to an
/// input run. An input that gets no gradient is an error unless `allow_unused`, when its result is undefined.
variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs = {},
                   std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
                   bool allow_unused = false);

/// A new leaf that shares the elements of `data`.
inline Tensor make_variable(const Tensor& data, bool requires_grad = false) {
  return data.defined() ? data.data().requires_grad_(requires_grad) : Tensor();
}

}  // namespace astern::autograd
#pragma GCC visibility pop
