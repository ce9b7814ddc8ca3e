#pragma once

#include "astern/engine/tensor.h"

namespace astern::nn {

/// What modules' and optimisers' `zero_grad` does to one parameter.
inline void zero_grad_of(const Tensor& parameter, bool set_to_none) {
  Tensor& grad = parameter.mutable_grad();
  if (set_to_none) {
    grad.reset();
  } else if (grad.defined()) {
    if (grad.requires_grad()) grad = grad.detach();
    grad.zero_();
  }
}

}  // namespace astern::nn
