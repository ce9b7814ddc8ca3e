// The circular and hyperbolic functions.
#include <numbers>

#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

// Past this, `x * x + 1` rounds to `x * x`, and the inverses of sinh and cosh are both `log(2 * x)`.
constexpr double kHuge = 0x1p28;

// `sqrt(1 - x * x)`, in a form that stays accurate near 1 and -1.
Tensor other_leg(const Tensor& x) { return sqrt((1 - x) * (1 + x)); }

// The angle has no derivative at the origin, where LibTorch gives 0.
Tensor over_squared_radius(const Tensor& numerator, const Tensor& y, const Tensor& x) {
  const Tensor squared = y * y + x * x;
  return numerator * where(squared == 0, 0, reciprocal(squared));
}

Tensor rescaled(const char* node, std::string_view op, const Tensor& angle, double factor) {
  const Tensor scale = number(factor);
  return differentiable(node, map(op, Op::kMul, floating_dtype(op, angle), {&angle, &scale}),
                        scaled_wrt(angle, Scalar(factor)));
}

}  // namespace

Tensor sin(const Tensor& self) {
  return differentiable("SinBackward0", map("sin", Op::kSin, {&self}),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * cos(x); }, self));
}

Tensor cos(const Tensor& self) {
  return differentiable("CosBackward0", map("cos", Op::kCos, {&self}),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * -sin(x); }, self));
}

Tensor tan(const Tensor& self) {
  if (const Caster cast{"tan", self}) return tan(cast(self));
  return differentiable(
      "TanBackward0",
      compose_unary(
          "tan", [](const Tensor& x) { return sin(x) / cos(x); }, self),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return grad * (1 + y * y); }, save_result));
}

Tensor asin(const Tensor& self) {
  if (const Caster cast{"asin", self}) return asin(cast(self));
  return differentiable("AsinBackward0",
                        compose_unary(
                            "asin", [](const Tensor& x) { return atan2(x, other_leg(x)); }, self),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad / other_leg(x); }, self));
}

Tensor acos(const Tensor& self) {
  if (const Caster cast{"acos", self}) return acos(cast(self));
  return differentiable(
      "AcosBackward0",
      compose_unary(
          "acos", [](const Tensor& x) { return atan2(other_leg(x), x); }, self),
      fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return -grad / other_leg(x); }, self));
}

Tensor atan(const Tensor& self) {
  const Tensor one = number(1);
  return differentiable("AtanBackward0", map("atan", Op::kAtan2, {&self, &one}),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad / (1 + x * x); }, self));
}

Tensor atan2(const Tensor& self, const Tensor& other) {
  constexpr auto by_y = [](const Tensor& grad, const Tensor& y, const Tensor& x) {
    return over_squared_radius(grad * x, y, x);
  };
  constexpr auto by_x = [](const Tensor& grad, const Tensor& y, const Tensor& x) {
    return over_squared_radius(grad * -y, y, x);
  };
  return differentiable("Atan2Backward0", map("atan2", Op::kAtan2, {&self, &other}),
                        {fused_wrt(self, by_y, self, other), fused_wrt(other, by_x, self, other)});
}

Tensor sinh(const Tensor& self) {
  if (const Caster cast{"sinh", self}) return sinh(cast(self));
  // A difference of exponentials would cancel near 0.
  return differentiable("SinhBackward0",
                        compose_unary(
                            "sinh", [](const Tensor& x) { return tanh(x) * cosh(x); }, self),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * cosh(x); }, self));
}

Tensor cosh(const Tensor& self) {
  if (const Caster cast{"cosh", self}) return cosh(cast(self));
  // `exp(x)` overflows sooner than `exp(x) / 2` does, so this works with its square root.
  constexpr auto body = [](const Tensor& x) {
    const Tensor root = exp(abs(x) * 0.5);
    return 0.5 * root * root + 0.5 / (root * root);
  };
  return differentiable("CoshBackward0", compose_unary("cosh", body, self),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * sinh(x); }, self));
}

Tensor tanh(const Tensor& self) {
  return differentiable(
      "TanhBackward0", map("tanh", Op::kTanh, {&self}),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return grad * (1 - y * y); }, save_result));
}

Tensor asinh(const Tensor& self) {
  constexpr auto body = [](const Tensor& x) {
    const Tensor size = abs(x);
    const Tensor near = log1p(size + size * size / (1 + sqrt(1 + size * size)));
    return where(x == 0, x, sign(x) * where(size > kHuge, log(size) + std::numbers::ln2, near));
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return grad * rsqrt(x * x + 1); };
  return differentiable("AsinhBackward0", compose_unary("asinh", body, self), fused_wrt(self, formula, self));
}

Tensor acosh(const Tensor& self) {
  constexpr auto body = [](const Tensor& x) {
    const Tensor near = log1p((x - 1) + sqrt(x - 1) * sqrt(x + 1));
    return where(x > kHuge, log(x) + std::numbers::ln2, near);
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return grad * rsqrt((x - 1) * (x + 1)); };
  return differentiable("AcoshBackward0", compose_unary("acosh", body, self), fused_wrt(self, formula, self));
}

Tensor atanh(const Tensor& self) {
  constexpr auto body = [](const Tensor& x) { return 0.5 * (log1p(x) - log1p(-x)); };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return grad / ((1 - x) * (1 + x)); };
  return differentiable("AtanhBackward0", compose_unary("atanh", body, self), fused_wrt(self, formula, self));
}

Tensor deg2rad(const Tensor& self) { return rescaled("Deg2RadBackward0", "deg2rad", self, std::numbers::pi / 180); }
Tensor rad2deg(const Tensor& self) { return rescaled("Rad2DegBackward0", "rad2deg", self, 180 / std::numbers::pi); }

Tensor& sin_(const Tensor& self) { return in_place("sin_", Op::kSin, sin, self); }
Tensor& cos_(const Tensor& self) { return in_place("cos_", Op::kCos, cos, self); }
Tensor& tan_(const Tensor& self) { return in_place("tan_", tan, self); }
Tensor& asin_(const Tensor& self) { return in_place("asin_", asin, self); }
Tensor& acos_(const Tensor& self) { return in_place("acos_", acos, self); }
Tensor& atan_(const Tensor& self) { return in_place("atan_", atan, self); }
Tensor& sinh_(const Tensor& self) { return in_place("sinh_", sinh, self); }
Tensor& cosh_(const Tensor& self) { return in_place("cosh_", cosh, self); }
Tensor& tanh_(const Tensor& self) { return in_place("tanh_", Op::kTanh, tanh, self); }
Tensor& asinh_(const Tensor& self) { return in_place("asinh_", asinh, self); }
Tensor& acosh_(const Tensor& self) { return in_place("acosh_", acosh, self); }
Tensor& atanh_(const Tensor& self) { return in_place("atanh_", atanh, self); }
Tensor& deg2rad_(const Tensor& self) { return in_place("deg2rad_", deg2rad, self); }
Tensor& rad2deg_(const Tensor& self) { return in_place("rad2deg_", rad2deg, self); }

Tensor& PointwiseMethods::atan2_(const Tensor& other) const {
  return in_place("atan2_", Op::kAtan2, astern::atan2, self(this), other);
}

}  // namespace astern
