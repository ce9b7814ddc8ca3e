// The ops on three tensors from which optimisers are written. Each is one kernel, in place too.
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

// Starting from the nearer end makes both ends exact.
constexpr auto kLerp = [](const Tensor& start, const Tensor& end, const Tensor& weight) {
  const Tensor near_start = abs(weight) < 0.5;
  return where(near_start, start, end) + where(near_start, weight, weight - 1) * (end - start);
};
constexpr auto kByLerpStart = [](const Tensor& grad, const Tensor& weight) { return grad * (1 - weight); };

constexpr auto kAddcmul = [](const Tensor& x, const Tensor& a, const Tensor& b, const Tensor& value) {
  return x + value * a * b;
};
constexpr auto kAddcdiv = [](const Tensor& x, const Tensor& a, const Tensor& b, const Tensor& value) {
  return x + value * a / b;
};

Dtype lerp_dtype(std::string_view op, const Tensor& start, const Tensor& end, const Tensor& weight) {
  check_floating(op, start);
  const Dtype dtype = start.scalar_type();
  const auto check = [&](const char* name, const Tensor& tensor) {
    const Dtype found = array_of(tensor, op).dtype();
    if (found != dtype) fail("{}: `{}` is {}, but the start is {}; convert one with to()", op, name, found, dtype);
  };
  check("end", end);
  if (array_of(weight, op).dim() > 0) check("weight", weight);
  return dtype;
}

template <class Weight>
Array lerp_value(const Tensor& start, const Tensor& end, const Weight& weight) {
  return compose("lerp", lerp_dtype("lerp", start, end, operand(weight)), kLerp, start, end, weight);
}

template <class Weight>
Tensor& lerp_in_place(const Tensor& self, const Tensor& end, const Weight& weight) {
  return update(
      "lerp_", self, tensors_among(end, weight), [&](const Tensor& old) { return lerp(old, end, weight); },
      [&](const Array& target) {
        compose_into(target, "lerp_", lerp_dtype("lerp_", self, end, operand(weight)), kLerp, end, weight);
      });
}

Dtype addcmul_dtype(std::string_view op, const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& value) {
  const Dtype dtype = promoted(op, {&x, &a, &b});
  check_range(op, value, dtype);
  return dtype;
}

Dtype addcdiv_dtype(std::string_view op, const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& value) {
  if (!isFloatingType(promoted(op, {&a, &b}))) {
    fail("{}: cannot divide {} by {}; convert one to floating-point", op, a.scalar_type(), b.scalar_type());
  }
  return addcmul_dtype(op, x, a, b, value);
}

}  // namespace

Tensor lerp(const Tensor& self, const Tensor& end, const Scalar& weight) {
  return differentiable("LerpBackward0", lerp_value(self, end, weight),
                        {fused_wrt(self, kByLerpStart, weight), scaled_wrt(end, weight)});
}

Tensor lerp(const Tensor& self, const Tensor& end, const Tensor& weight) {
  constexpr auto by_weight = [](const Tensor& grad, const Tensor& a, const Tensor& b) { return grad * (b - a); };
  return differentiable(
      "LerpBackward1", lerp_value(self, end, weight),
      {fused_wrt(self, kByLerpStart, weight), scaled_wrt(end, weight), fused_wrt(weight, by_weight, self, end)});
}

Tensor addcmul(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) {
  constexpr auto by_factor = [](const Tensor& grad, const Tensor& other, const Tensor& value) {
    return grad * (other * value);
  };
  const Dtype dtype = addcmul_dtype("addcmul", self, tensor1, tensor2, value);
  return differentiable("AddcmulBackward0", compose("addcmul", dtype, kAddcmul, self, tensor1, tensor2, value),
                        {identity_wrt(self), fused_wrt(tensor1, by_factor, tensor2, value),
                         fused_wrt(tensor2, by_factor, tensor1, value)});
}

Tensor addcdiv(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) {
  constexpr auto by_dividend = [](const Tensor& grad, const Tensor& b, const Tensor& value) {
    return grad * (value / b);
  };
  constexpr auto by_divisor = [](const Tensor& grad, const Tensor& a, const Tensor& b, const Tensor& value) {
    return -grad * (value * a / b / b);
  };
  const Dtype dtype = addcdiv_dtype("addcdiv", self, tensor1, tensor2, value);
  return differentiable("AddcdivBackward0", compose("addcdiv", dtype, kAddcdiv, self, tensor1, tensor2, value),
                        {identity_wrt(self), fused_wrt(tensor1, by_dividend, tensor2, value),
                         fused_wrt(tensor2, by_divisor, tensor1, tensor2, value)});
}

Tensor& PointwiseMethods::lerp_(const Tensor& end, const Scalar& weight) const {
  return lerp_in_place(self(this), end, weight);
}

Tensor& PointwiseMethods::lerp_(const Tensor& end, const Tensor& weight) const {
  return lerp_in_place(self(this), end, weight);
}

Tensor& PointwiseMethods::addcmul_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return update(
      "addcmul_", self(this), {&tensor1, &tensor2},
      [&](const Tensor& old) { return old.addcmul(tensor1, tensor2, value); },
      [&](const Array& target) {
        const Dtype dtype = addcmul_dtype("addcmul_", self(this), tensor1, tensor2, value);
        compose_into(target, "addcmul_", dtype, kAddcmul, tensor1, tensor2, value);
      });
}

Tensor& PointwiseMethods::addcdiv_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return update(
      "addcdiv_", self(this), {&tensor1, &tensor2},
      [&](const Tensor& old) { return old.addcdiv(tensor1, tensor2, value); },
      [&](const Array& target) {
        const Dtype dtype = addcdiv_dtype("addcdiv_", self(this), tensor1, tensor2, value);
        compose_into(target, "addcdiv_", dtype, kAddcdiv, tensor1, tensor2, value);
      });
}

}  // namespace astern
