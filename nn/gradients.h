#pragma once

#include "engine/complex.h"
#include "engine/tensor_impl.h"

namespace astern::nn {

/// What modules' and optimisers' `zero_grad` does to one parameter.
inline void zero_grad_of(const Tensor& parameter, bool set_to_none) {
  Tensor& grad = engine::grad_of(engine::parts_of(parameter), /*is_read=*/!set_to_none);
  if (set_to_none) {
    grad.reset();
  } else if (grad.defined()) {
    if (grad.requires_grad()) grad = grad.detach();
    grad.zero_();
  }
}

}  // namespace astern::nn
