// Powers and roots.
#include <limits>

#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

// Exponentiation by squaring, which wraps as repeated multiplication would.
Tensor whole_power(const Tensor& base, int64_t exponent) {
  if (exponent == 0) return ones_like(base);
  if (exponent == 1) return base.clone();
  if (exponent == 2) return base * base;
  const Tensor even = whole_power(base * base, exponent / 2);
  return exponent % 2 == 0 ? even : even * base;
}

Tensor whole_power(Tensor base, const Tensor& exponent) {
  // With a negative exponent the result is a fraction, which truncates, unless the base is 1 or -1.
  const Tensor truncates = (exponent < 0) & (abs(base) != 1);
  Tensor result = ones_like(base);
  for (int64_t bit = 0; bit < 8 * exponent.element_size(); ++bit) {
    result = where((bitwise_right_shift(exponent, bit) & 1) != 0, result * base, result);
    base = base * base;
  }
  return where(truncates, 0, result);
}

Tensor real_power(const Tensor& base, double exponent) {
  if (exponent == 0 || exponent == 1 || exponent == 2 || exponent == 3) {
    return whole_power(base, static_cast<int64_t>(exponent));
  }
  if (exponent == 0.5) return sqrt(base);
  if (exponent == -0.5) return rsqrt(base);
  if (exponent == -1) return reciprocal(base);
  if (exponent == -2) return reciprocal(base * base);
  return pow(base, number(exponent));
}

Array power(const Tensor& base, const Scalar& exponent) {
  const Dtype dtype = promoted("pow", {&base, address_of(number(exponent))});
  check_range("pow", exponent, dtype);
  if (exponent.toDouble() == 2) return map("pow", Op::kMul, dtype, {&base, &base});
  if (isFloatingType(dtype)) {
    return compose("pow", dtype, [](const Tensor& x, double n) { return real_power(x, n); }, base, exponent.toDouble());
  }
  if (exponent.toLong() < 0)
    fail("pow: cannot raise integers to the negative power {}; convert them with to()", exponent);
  return compose("pow", dtype, [](const Tensor& x, int64_t n) { return whole_power(x, n); }, base, exponent.toLong());
}

Array power(const Tensor& base, const Tensor& exponent) {
  const Dtype dtype = promoted("pow", {&base, &exponent});
  if (!isIntegralType(dtype, false)) return map("pow", Op::kPow, dtype, {&base, &exponent});
  return compose("pow", dtype, [](const Tensor& x, const Tensor& n) { return whole_power(x, n); }, base, exponent);
}

constexpr auto kByExponent = [](const Tensor& grad, const Tensor& base, const Tensor& exponent, const Tensor& result) {
  return grad * where((base == 0) & (exponent >= 0), 0, result * log(base));
};

// Scaling by a power of two is exact, and keeps the squares within float64's range.
Tensor length(const Tensor& a, const Tensor& b) {
  const Tensor x = abs(a.to(kFloat64));
  const Tensor y = abs(b.to(kFloat64));
  const Tensor larger = maximum(x, y);
  const Tensor scale = where(larger > 0x1p500, 0x1p-600, where(larger < 0x1p-500, 0x1p600, ones_like(larger)));
  const Tensor root = sqrt(square(x * scale) + square(y * scale)) / scale;
  return where(isinf(x) | isinf(y), std::numeric_limits<double>::infinity(), root).to(a.scalar_type());
}

}  // namespace

Tensor pow(const Tensor& self, const Scalar& exponent) {
  if (const Caster cast{"pow", self}) return pow(cast(self), exponent);
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, double n) {
    return n == 0 ? zeros_like(grad) : grad * (n * (n == 2 ? x : pow(x, n - 1)));
  };
  return differentiable("PowBackward0", power(self, exponent),
                        fused_wrt<"exponent">(self, formula, self, exponent.toDouble()));
}

Tensor pow(const Tensor& self, const Tensor& exponent) {
  if (const Caster cast{"pow", self}) return pow(cast(self), cast(exponent));
  constexpr auto by_base = [](const Tensor& grad, const Tensor& x, const Tensor& n) {
    return where(n == 0, 0, grad * (n * pow(x, n - 1)));
  };
  return differentiable(
      "PowBackward1", power(self, exponent),
      {fused_wrt(self, by_base, self, exponent), fused_wrt(exponent, kByExponent, self, exponent, save_result)});
}

Tensor pow(const Scalar& self, const Tensor& exponent) {
  if (const Caster cast{"pow", exponent}) return pow(self, cast(exponent));
  const Array value = power(number(self), exponent);
  return differentiable("PowBackward2", laid_out(value, Layout::contiguous(value.sizes())),
                        fused_wrt(exponent, kByExponent, self, exponent, save_result));
}

Tensor square(const Tensor& self) { return pow(self, 2); }

Tensor reciprocal(const Tensor& self) {
  if (const Caster cast{"reciprocal", self}) return reciprocal(cast(self));
  const Tensor one = number(1);
  return differentiable(
      "ReciprocalBackward0", map("reciprocal", Op::kDiv, floating_dtype("reciprocal", self), {&one, &self}),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return -grad * (y * y); }, save_result));
}

Tensor sqrt(const Tensor& self) {
  return differentiable(
      "SqrtBackward0", map("sqrt", Op::kSqrt, {&self}),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return grad / (2 * y); }, save_result));
}

Tensor rsqrt(const Tensor& self) {
  if (const Caster cast{"rsqrt", self}) return rsqrt(cast(self));
  return differentiable(
      "RsqrtBackward0",
      compose_unary(
          "rsqrt", [](const Tensor& x) { return reciprocal(sqrt(x)); }, self),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return -0.5 * grad * (y * y * y); }, save_result));
}

Tensor hypot(const Tensor& self, const Tensor& other) {
  constexpr auto body = [](const Tensor& a, const Tensor& b) { return length(a, b); };
  constexpr auto by_side = [](const Tensor& grad, const Tensor& side, const Tensor& y) { return grad * (side / y); };
  return differentiable("HypotBackward0", compose("hypot", floating_dtype("hypot", self, other), body, self, other),
                        {fused_wrt(self, by_side, self, save_result), fused_wrt(other, by_side, other, save_result)});
}

Tensor& square_(const Tensor& self) { return in_place("square_", square, self); }
Tensor& reciprocal_(const Tensor& self) { return in_place("reciprocal_", reciprocal, self); }
Tensor& sqrt_(const Tensor& self) { return in_place("sqrt_", Op::kSqrt, sqrt, self); }
Tensor& rsqrt_(const Tensor& self) { return in_place("rsqrt_", rsqrt, self); }

Tensor& PointwiseMethods::pow_(const Tensor& exponent) const {
  return in_place("pow_", astern::pow, self(this), exponent);
}

Tensor& PointwiseMethods::pow_(const Scalar& exponent) const {
  return in_place("pow_", astern::pow, self(this), exponent);
}

Tensor& PointwiseMethods::hypot_(const Tensor& other) const {
  return in_place("hypot_", astern::hypot, self(this), other);
}

}  // namespace astern
