#include "astern/nn/init.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "astern/engine/modes.h"
#include "core/check.h"

namespace astern::nn::init {
namespace {

// The standard deviation that keeps a variance of 1 over `fan` terms. Only a tensor with no elements has a fan of 0.
double deviation(double gain, double fan) { return fan > 0 ? gain / std::sqrt(fan) : 0; }

double kaiming_deviation(const Tensor& tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(tensor);
  const int64_t fan = std::holds_alternative<enumtype::kFanIn>(mode) ? fan_in : fan_out;
  return deviation(calculate_gain(nonlinearity, a), static_cast<double>(fan));
}

double xavier_deviation(const Tensor& tensor, double gain) {
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(tensor);
  return deviation(gain, static_cast<double>(fan_in + fan_out) / 2);
}

// The Gram-Schmidt process, in place, and by halves so that most of the work is matrix products.
void orthonormalize(const Tensor& rows) {
  const int64_t half = rows.size(0) / 2;
  if (half == 0) {
    rows.div_(rows.norm());
    return;
  }
  const Tensor earlier = rows.slice(0, 0, half), later = rows.slice(0, half);
  orthonormalize(earlier);
  later.sub_(later.mm(earlier.t()).mm(earlier));
  orthonormalize(later);
}

}  // namespace

double calculate_gain(NonlinearityType nonlinearity, double param) {
  if (std::holds_alternative<enumtype::kTanh>(nonlinearity)) return 5.0 / 3;
  if (std::holds_alternative<enumtype::kReLU>(nonlinearity)) return std::sqrt(2.0);
  if (std::holds_alternative<enumtype::kLeakyReLU>(nonlinearity)) return std::sqrt(2 / (1 + param * param));
  return 1;
}

std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor) {
  if (tensor.dim() < 2) fail("init: a weight needs 2 or more dimensions to have a fan, but is {}", tensor.sizes());
  int64_t window = 1;
  for (const int64_t size : tensor.sizes().slice(2)) window *= size;
  return {tensor.size(1) * window, tensor.size(0) * window};
}

Tensor constant_(Tensor tensor, const Scalar& value) {
  const NoGradGuard no_grad;
  tensor.fill_(value);
  return tensor;
}

Tensor zeros_(Tensor tensor) { return constant_(std::move(tensor), 0); }
Tensor ones_(Tensor tensor) { return constant_(std::move(tensor), 1); }

Tensor uniform_(Tensor tensor, double low, double high) {
  const NoGradGuard no_grad;
  tensor.uniform_(low, high);
  return tensor;
}

Tensor normal_(Tensor tensor, double mean, double std) {
  const NoGradGuard no_grad;
  tensor.normal_(mean, std);
  return tensor;
}

Tensor eye_(Tensor matrix) {
  if (matrix.dim() != 2) fail("init::eye_: the tensor must be a matrix, but is {}", matrix.sizes());
  const NoGradGuard no_grad;
  matrix.zero_().diagonal().fill_(1);
  return matrix;
}

Tensor dirac_(Tensor tensor) {
  if (tensor.dim() < 3 || tensor.dim() > 5) {
    fail("init::dirac_: the tensor must have 3, 4 or 5 dimensions, but is {}", tensor.sizes());
  }
  if (tensor.numel() == 0) return tensor;
  const NoGradGuard no_grad;
  Tensor centre = tensor.zero_();
  while (centre.dim() > 2) centre = centre.select(2, centre.size(2) / 2);
  eye_(centre);
  return tensor;
}

Tensor kaiming_uniform_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const double bound = std::numbers::sqrt3 * kaiming_deviation(tensor, a, mode, nonlinearity);
  return uniform_(std::move(tensor), -bound, bound);
}

Tensor kaiming_normal_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const double std = kaiming_deviation(tensor, a, mode, nonlinearity);
  return normal_(std::move(tensor), 0, std);
}

Tensor xavier_uniform_(Tensor tensor, double gain) {
  const double bound = std::numbers::sqrt3 * xavier_deviation(tensor, gain);
  return uniform_(std::move(tensor), -bound, bound);
}

Tensor xavier_normal_(Tensor tensor, double gain) {
  const double std = xavier_deviation(tensor, gain);
  return normal_(std::move(tensor), 0, std);
}

Tensor orthogonal_(Tensor tensor, double gain) {
  if (tensor.dim() < 2 || !tensor.is_floating_point()) {
    fail("init::orthogonal_: the tensor must be floating-point with 2 or more dimensions, but is {} of shape {}",
         tensor.dtype(), tensor.sizes());
  }
  if (tensor.numel() == 0) return tensor;
  const NoGradGuard no_grad;
  const int64_t rows = tensor.size(0), columns = tensor.numel() / rows;
  const Tensor basis = randn({std::min(rows, columns), std::max(rows, columns)}, tensor.options().dtype(kFloat64));
  orthonormalize(basis);
  orthonormalize(basis);  // Removes what rounding left of the first pass.
  tensor.copy_((rows <= columns ? basis : basis.t()).reshape(tensor.sizes()) * gain);
  return tensor;
}

Tensor sparse_(Tensor tensor, double sparsity, double std) {
  if (tensor.dim() != 2) fail("init::sparse_: the tensor must be a matrix, but is {}", tensor.sizes());
  if (!(sparsity >= 0 && sparsity <= 1)) fail("init::sparse_: the sparsity must be from 0 to 1, but is {}", sparsity);
  if (tensor.numel() == 0) return tensor;
  const NoGradGuard no_grad;
  const int64_t rows = tensor.size(0);
  const auto zeros = static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(rows)));
  tensor.normal_(0, std);
  for (const Tensor& column : tensor.unbind(1)) column.masked_fill_(randperm(rows, tensor.device()) < zeros, 0);
  return tensor;
}

}  // namespace astern::nn::init
