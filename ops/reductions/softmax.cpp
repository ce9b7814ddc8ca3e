// Ops that normalise by a sum of exponentials. Each subtracts the largest element first, so that none overflows.
#include <limits>

#include "engine/differentiable.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

Tensor checked_input(std::string_view op, const Tensor& x, int64_t dim, optional<Dtype> dtype) {
  wrap_dim(dim, array_of(x, op).sizes(), op);
  check_floating(op, dtype.value_or(x.dtype()));
  check_read(op, x.numel());
  return dtype ? x.to(*dtype) : x;
}

Tensor less_largest(const Tensor& x, int64_t dim) { return x.numel() == 0 ? x : x - x.amax(dim, true); }

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim, optional<Dtype> dtype) {
  if (const Caster cast{"softmax", x}) return softmax(cast(x), dim, dtype);
  constexpr auto value = [](const Tensor& x, int64_t dim) {
    const Tensor powers = less_largest(x, dim).exp();
    return (powers / powers.sum(dim, true)).contiguous();
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& y, int64_t dim) {
    return y * (grad - (grad * y).sum(dim, true));
  };
  const Tensor input = checked_input("softmax", x, dim, dtype);
  return differentiable("SoftmaxBackward0", fused_value(value, input, dim),
                        {wrt<"dim">(input, fused_formula(gradient), save_result, dim)});
}

Tensor log_softmax(const Tensor& x, int64_t dim, optional<Dtype> dtype) {
  if (const Caster cast{"log_softmax", x}) return log_softmax(cast(x), dim, dtype);
  constexpr auto value = [](const Tensor& x, int64_t dim) {
    const Tensor shifted = less_largest(x, dim);
    return (shifted - shifted.exp().sum(dim, true).log()).contiguous();
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& y, int64_t dim) {
    return grad - y.exp() * grad.sum(dim, true);
  };
  const Tensor input = checked_input("log_softmax", x, dim, dtype);
  return differentiable("LogSoftmaxBackward0", fused_value(value, input, dim),
                        {wrt<"dim">(input, fused_formula(gradient), save_result, dim)});
}

Tensor logsumexp(const Tensor& x, IntArrayRef dims, bool keepdim) {
  if (const Caster cast{"logsumexp", x}) return logsumexp(cast(x), dims, keepdim);
  constexpr auto value = [](const Tensor& x, IntArrayRef dims, bool keepdim) {
    if (x.numel() == 0) return x.sum(dims, keepdim).log();
    const Tensor largest = x.amax(dims, keepdim);
    const Tensor shift = where(largest.abs() == std::numeric_limits<double>::infinity(), 0, largest);
    return (x - restore_dims(shift, x.sizes(), dims)).exp().sum(dims, keepdim).log() + shift;
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& y, IntArrayRef dims) {
    return fused([](const Tensor& grad, const Tensor& x, const Tensor& y) { return grad * (x - y).exp(); },
                 restore_dims(grad, x.sizes(), dims), x, restore_dims(y, x.sizes(), dims));
  };
  reduced_count(array_of(x, "logsumexp").sizes(), dims, "logsumexp");
  const Tensor input = x.to(floating(x.dtype()));
  return differentiable("LogsumexpBackward0", fused_value(value, input, dims, keepdim),
                        {wrt<"dims">(input, gradient, input, save_result, dims)});
}

}  // namespace astern
