#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// `input1 @ weight[k] @ input2 + bias[k]` for each `k`: from `[..., m]`, `[..., n]` and a weight `[outputs, m, n]` to
/// `[..., outputs]`.
Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const optional<Tensor>& bias = {});

}  // namespace astern
#pragma GCC visibility pop
