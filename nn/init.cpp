#include "astern/nn/init.h"

#include <cmath>

#include "astern/engine/modes.h"
#include "core/check.h"

namespace astern::nn::init {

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

Tensor uniform_(Tensor tensor, double low, double high) {
  const NoGradGuard no_grad;
  tensor.uniform_(low, high);
  return tensor;
}

Tensor kaiming_uniform_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(tensor);
  if (tensor.numel() == 0) return tensor;
  const int64_t fan = std::holds_alternative<enumtype::kFanIn>(mode) ? fan_in : fan_out;
  const double bound = calculate_gain(nonlinearity, a) * std::sqrt(3 / static_cast<double>(fan));
  return uniform_(std::move(tensor), -bound, bound);
}

}  // namespace astern::nn::init
