// Working on all of a model's parameters at once. A list may be a vector, braces, or one tensor.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::nn::utils {

/// The norm of the tensors as one long vector, as a 0-dim tensor with no history. Undefined ones are skipped. It reads
/// no value unless `error_if_nonfinite`, which makes it throw if the norm is infinite or NaN.
Tensor get_total_norm(TensorList tensors, double norm_type = 2.0, bool error_if_nonfinite = false);

/// Multiplies the parameters' gradients by `max_norm / (total_norm + 1e-6)`, if that is below 1. It reads no value.
void clip_grads_with_norm_(TensorList parameters, double max_norm, const Tensor& total_norm);

/// Those two on the parameters' gradients. It returns their norm before clipping, so it cannot be traced.
double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type = 2.0, bool error_if_nonfinite = false);

/// Clamps every element of the parameters' gradients to `[-clip_value, clip_value]`.
void clip_grad_value_(TensorList parameters, double clip_value);

/// All their elements, end to end. It can be differentiated.
Tensor parameters_to_vector(TensorList parameters);

/// The reverse: each parameter then shares its part of `vector`. Throws, changing nothing, if that is too short.
void vector_to_parameters(const Tensor& vector, TensorList parameters);

}  // namespace astern::nn::utils
#pragma GCC visibility pop
