#include "ops/common/elementwise.h"

namespace astern::ops {
namespace {

constexpr auto kTimes = [](const Tensor& grad, const Tensor& factor) { return grad * factor; };

}  // namespace

Tensor widened(const Tensor& tensor, Dtype dtype) {
  return is_narrow(dtype) && !is_number(tensor) ? tensor.to(dtype).to(kFloat32) : tensor.to(wide(dtype));
}

Tensor rounded(Tensor result, Dtype dtype) {
  return is_narrow(dtype) && result.dtype() == kFloat32 ? result.to(dtype) : std::move(result);
}

Tensor in_order_of(Operands operands, const Tensor& value) {
  SmallVector<const Array*, 3> arrays;
  for (const Tensor* operand : operands) {
    if (!is_number(*operand)) arrays.push_back(&array_of(*operand));
  }
  // A primitive takes at most three operands. If there are more, `value` stands in for the rest, since it reflects
  // their shape and memory order.
  if (arrays.size() > 3) arrays = {arrays[0], arrays[1], &array_of(value)};
  return arrays.empty() ? value : wrap(laid_out(array_of(value), prim::map_layout(arrays)));
}

Partial negated_wrt(const Tensor& input) {
  return wrt(input, [](const Tensor& grad) { return -grad; });
}

Partial scaled_wrt(const Tensor& input, const Scalar& factor) { return wrt(input, kTimes, factor); }
Partial scaled_wrt(const Tensor& input, const Tensor& factor) { return wrt(input, kTimes, factor); }

Partial where_true_wrt(const Tensor& input, const Tensor& mask) {
  return wrt(input, [](const Tensor& grad, const Tensor& mask) { return where(mask, grad, 0); }, mask);
}

Partial where_false_wrt(const Tensor& input, const Tensor& mask) {
  return wrt(input, [](const Tensor& grad, const Tensor& mask) { return where(mask, 0, grad); }, mask);
}

}  // namespace astern::ops
