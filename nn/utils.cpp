#include "astern/nn/utils.h"

#include <cmath>

#include "astern/engine/foreach.h"
#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/recorder.h"
#include "engine/batch.h"
#include "engine/complex.h"

namespace astern::nn::utils {
namespace {

// Returns the gradients through `data()`, so that clipping neither joins nor spoils a graph that the gradients are part
// of.
variable_list gradients_of(TensorList parameters) {
  variable_list grads;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) grads.push_back(parameter.grad().data());
  }
  return grads;
}

}  // namespace

Tensor get_total_norm(TensorList tensors, double norm_type, bool error_if_nonfinite) {
  const NoGradGuard no_grad;
  variable_list defined = tensors.vec();
  std::erase_if(defined, [](const Tensor& tensor) { return !tensor.defined(); });
  for (Tensor& tensor : defined) {
    if (tensor.is_complex()) tensor = tensor.abs();
  }
  Tensor total = defined.empty() ? zeros({}) : stack(_foreach_norm(defined, norm_type)).norm(norm_type);
  if (error_if_nonfinite && !std::isfinite(total.item<double>())) {
    fail("get_total_norm: the norm of order {} is {}, which is non-finite, so it cannot be clipped", norm_type,
         total.item<double>());
  }
  return total;
}

void clip_grads_with_norm_(TensorList parameters, double max_norm, const Tensor& total_norm) {
  if (engine::array_of(total_norm, "clip_grads_with_norm_").numel() != 1) {
    fail("clip_grads_with_norm_: total_norm must be one number, but has the shape {}", total_norm.sizes());
  }
  const NoGradGuard no_grad;
  const Tensor factor = (max_norm / (total_norm.reshape({}) + 1e-6)).clamp_max(1);
  variable_list grads = gradients_of(parameters);
  for (Tensor& grad : grads) grad = Tensor(engine::parts_of(grad));
  if (!grads.empty()) _foreach_mul_(grads, factor);
}

double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type, bool error_if_nonfinite) {
  dispatch::forbid_repeating(
      "calls clip_grad_norm_, which returns a double; use nn::utils::get_total_norm(grads) and "
      "clip_grads_with_norm_(parameters, max_norm, total_norm)");
  const variable_list grads = gradients_of(parameters);
  // For order 0, LibTorch counts all the gradients, where PyTorch leaves out those that are all zeros.
  const Tensor total =
      norm_type == 0 ? scalar_tensor(std::ssize(grads)) : get_total_norm(grads, norm_type, error_if_nonfinite);
  clip_grads_with_norm_(parameters, max_norm, total);
  return total.item<double>();
}

void clip_grad_value_(TensorList parameters, double clip_value) {
  constexpr auto clip = [](const Tensor& grad, const Tensor& limit) { grad.clamp_(-limit, limit); };
  const variable_list grads = gradients_of(parameters);
  engine::Batch batch(grads.size());
  if (std::ranges::any_of(grads, &Tensor::is_complex)) fail("clip_grad_value_: complex gradients have no order");
  for (const Tensor& grad : grads) batch.add(clip, engine::written(grad), Scalar(clip_value));
  batch.run();
}

Tensor parameters_to_vector(TensorList parameters) {
  if (parameters.empty()) fail("parameters_to_vector: there are no parameters");
  variable_list parts;
  for (const Tensor& parameter : parameters) parts.push_back(parameter.reshape(-1));
  return cat(parts);
}

void vector_to_parameters(const Tensor& vector, TensorList parameters) {
  int64_t needed = 0;
  for (const Tensor& parameter : parameters) needed += engine::array_of(parameter, "vector_to_parameters").numel();
  if (vector.dim() != 1 || vector.numel() < needed) {
    fail("vector_to_parameters: the parameters need a vector of {} elements, but got the shape {}", needed,
         vector.sizes());
  }
  int64_t start = 0;
  for (const Tensor& parameter : parameters) {
    parameter.set_data(vector.data().narrow(0, start, parameter.numel()).view_as(parameter));
    start += parameter.numel();
  }
}

}  // namespace astern::nn::utils
