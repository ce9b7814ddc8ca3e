#include "engine/ops/elementwise.h"

namespace astern::engine {
namespace {

constexpr auto kTimes = [](const Tensor& grad, const Tensor& factor) { return grad * factor; };

}  // namespace

Partial identity_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) { return grad; });
}

Partial negated_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) { return -grad; });
}

Partial scaled_wrt(const Tensor& input, const Scalar& factor) { return wrt(input, kTimes, factor); }
Partial scaled_wrt(const Tensor& input, const Tensor& factor) { return wrt(input, kTimes, factor); }

Partial zero_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) { return zeros_like(grad); });
}

}  // namespace astern::engine
