// Division that rounds, and what it leaves over.
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

Dtype numeric_dtype(std::string_view op, const Tensor& a, const Tensor& b) {
  const Dtype dtype = promoted(op, {&a, &b});
  if (dtype == kBool) fail("{}: cannot divide bools; convert them with to()", op);
  return dtype;
}

// Whether truncating a quotient rounded it up, judging by the remainder `left`.
Tensor was_rounded_up(const Tensor& left, const Tensor& divisor) { return (left != 0) & ((left < 0) ^ (divisor < 0)); }

Tensor truncated_quotient(const Tensor& a, const Tensor& b) {
  const Tensor quotient = wrap(map("div", Op::kDiv, {&a, &b}));
  return quotient.is_floating_point() ? trunc(quotient) : quotient;
}

// `floor(a / b)` would be one too high where the quotient rounds up to a whole number, as `1 / 0.1` does.
Tensor floored_quotient(const Tensor& a, const Tensor& b) {
  const Tensor left = fmod(a, b);
  const Tensor excess = was_rounded_up(left, b).to(a.scalar_type());
  if (!a.is_floating_point()) return truncated_quotient(a, b) - excess;
  const Tensor plain = a / b;
  const Tensor whole = round((a - left) / b - excess);
  const Tensor signed_zero = plain * 0;
  return where(b == 0, plain, where(whole == 0, signed_zero, whole));
}

// `compose` would not round a number, and the difference grows with the quotient.
Tensor as_divisor(const Tensor& b, Dtype dtype) { return is_narrow(dtype) && is_number(b) ? b.to(dtype) : b; }

Array rounded_quotient(std::string_view op, const Tensor& a, const Tensor& b, std::string_view mode) {
  if (mode != "trunc" && mode != "floor") fail(R"(div: rounding_mode must be "trunc" or "floor", but is "{}")", mode);
  constexpr auto body = [](const Tensor& a, const Tensor& b, bool floors) {
    return floors ? floored_quotient(a, b) : truncated_quotient(a, b);
  };
  const Dtype dtype = numeric_dtype(op, a, b);
  return compose(op, dtype, body, a, as_divisor(b, dtype), mode == "floor");
}

Tensor rounded_division(std::string_view op, const Tensor& a, const Tensor& b, std::string_view mode) {
  return differentiable("DivBackward2", rounded_quotient(op, a, b, mode), {zero_wrt(a), zero_wrt(b)});
}

Tensor rounded_division(std::string_view op, const Tensor& a, const Scalar& b, std::string_view mode) {
  return differentiable("DivBackward3", rounded_quotient(op, a, number(b), mode), zero_wrt(a));
}

Array floored_remainder(const Tensor& a, const Tensor& b) {
  constexpr auto body = [](const Tensor& a, const Tensor& b) {
    const Tensor left = fmod(a, b);
    return where(was_rounded_up(left, b), left + b, left);
  };
  const Dtype dtype = numeric_dtype("remainder", a, b);
  return compose("remainder", dtype, body, a, as_divisor(b, dtype));
}

template <class Other>
Tensor& divide_in_place(const Tensor& self, const Other& other, std::optional<std::string_view> mode) {
  return update("div_", self, tensors_among(other), [&](const Tensor& old) { return div(old, other, mode); });
}

}  // namespace

Tensor div(const Tensor& self, const Tensor& other, std::optional<std::string_view> rounding_mode) {
  return rounding_mode ? rounded_division("div", self, other, *rounding_mode) : div(self, other);
}

Tensor div(const Tensor& self, const Scalar& other, std::optional<std::string_view> rounding_mode) {
  return rounding_mode ? rounded_division("div", self, other, *rounding_mode) : div(self, other);
}

Tensor floor_divide(const Tensor& self, const Tensor& other) {
  return rounded_division("floor_divide", self, other, "floor");
}
Tensor floor_divide(const Tensor& self, const Scalar& other) {
  return rounded_division("floor_divide", self, other, "floor");
}

Tensor remainder(const Tensor& self, const Tensor& other) {
  constexpr auto by_divisor = [](const Tensor& grad, const Tensor& a, const Tensor& b) {
    return -grad * div(a, b, "floor");
  };
  return differentiable("RemainderBackward1", floored_remainder(self, other),
                        {identity_wrt(self), fused_wrt(other, by_divisor, self, other)});
}

Tensor remainder(const Tensor& self, const Scalar& other) {
  return differentiable("RemainderBackward0", floored_remainder(self, number(other)), identity_wrt(self));
}

Tensor remainder(const Scalar& self, const Tensor& other) { return remainder(number(self), other); }

Tensor fmod(const Tensor& self, const Tensor& other) {
  constexpr auto by_divisor = [](const Tensor& grad, const Tensor& a, const Tensor& b) {
    return -grad * div(a, b, "trunc");
  };
  return differentiable("FmodBackward1", map("fmod", Op::kRem, {&self, &other}),
                        {identity_wrt(self), fused_wrt(other, by_divisor, self, other)});
}

Tensor fmod(const Tensor& self, const Scalar& other) {
  const Tensor divisor = number(other);
  return differentiable("FmodBackward0", map("fmod", Op::kRem, {&self, &divisor}), identity_wrt(self));
}

// These all go through a temporary, so that an integer division by zero throws before anything is written.

Tensor& PointwiseMethods::div_(const Tensor& other, std::optional<std::string_view> rounding_mode) const {
  return divide_in_place(self(this), other, rounding_mode);
}

Tensor& PointwiseMethods::div_(const Scalar& other, std::optional<std::string_view> rounding_mode) const {
  return divide_in_place(self(this), other, rounding_mode);
}

Tensor& PointwiseMethods::floor_divide_(const Tensor& other) const {
  return in_place("floor_divide_", astern::floor_divide, self(this), other);
}

Tensor& PointwiseMethods::floor_divide_(const Scalar& other) const {
  return in_place("floor_divide_", astern::floor_divide, self(this), other);
}

Tensor& PointwiseMethods::remainder_(const Tensor& other) const {
  return in_place("remainder_", astern::remainder, self(this), other);
}

Tensor& PointwiseMethods::remainder_(const Scalar& other) const {
  return in_place("remainder_", astern::remainder, self(this), other);
}

Tensor& PointwiseMethods::fmod_(const Tensor& other) const {
  return in_place("fmod_", astern::fmod, self(this), other);
}

Tensor& PointwiseMethods::fmod_(const Scalar& other) const {
  return in_place("fmod_", astern::fmod, self(this), other);
}

}  // namespace astern
