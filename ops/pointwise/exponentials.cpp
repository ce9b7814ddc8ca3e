// Exponentials and logarithms, and the functions built from them.
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

Tensor logarithm(const char* node, std::string_view op, Op primitive, const Tensor& self, double base) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, double base) { return grad / (x * std::log(base)); };
  return differentiable(node, map(op, primitive, {&self}), fused_wrt<"base">(self, formula, self, base));
}

Array x_log_y(const Tensor& x, const Tensor& y) {
  constexpr auto body = [](const Tensor& x, const Tensor& y) { return where((x == 0) & ~isnan(y), 0, x * log(y)); };
  return compose("xlogy", floating_dtype("xlogy", x, y), body, x, y);
}

constexpr auto kXlogyByX = [](const Tensor& grad, const Tensor& x, const Tensor& y) {
  return where((x == 0) & (y <= 0), 0, xlogy(grad, y));
};
constexpr auto kXlogyByY = [](const Tensor& grad, const Tensor& x, const Tensor& y) { return grad * x / y; };

}  // namespace

Tensor exp(const Tensor& self) {
  if (const Caster cast{"exp", self}) return exp(cast(self));
  if (self.is_complex()) return on_complex::exp(self);
  return differentiable("ExpBackward0", map("exp", Op::kExp, {&self}),
                        wrt(self, [](const Tensor& grad, const Tensor& y) { return grad * y; }, save_result));
}

Tensor exp2(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& y) { return grad * y * std::numbers::ln2; };
  return differentiable("Exp2Backward0", map("exp2", Op::kExp2, {&self}), fused_wrt(self, formula, save_result));
}

Tensor expm1(const Tensor& self) {
  if (const Caster cast{"expm1", self}) return expm1(cast(self));
  return differentiable(
      "Expm1Backward0", map("expm1", Op::kExpm1, {&self}),
      fused_wrt(self, [](const Tensor& grad, const Tensor& y) { return grad * (y + 1); }, save_result));
}

Tensor log(const Tensor& self) {
  if (const Caster cast{"log", self}) return log(cast(self));
  return differentiable("LogBackward0", map("log", Op::kLog, {&self}),
                        wrt(self, [](const Tensor& grad, const Tensor& x) { return grad / x; }, self));
}

Tensor log2(const Tensor& self) {
  if (const Caster cast{"log2", self}) return log2(cast(self));
  return logarithm("Log2Backward0", "log2", Op::kLog2, self, 2);
}
Tensor log10(const Tensor& self) {
  if (const Caster cast{"log10", self}) return log10(cast(self));
  return logarithm("Log10Backward0", "log10", Op::kLog10, self, 10);
}

Tensor log1p(const Tensor& self) {
  if (const Caster cast{"log1p", self}) return log1p(cast(self));
  return differentiable("Log1PBackward0", map("log1p", Op::kLog1p, {&self}),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad / (x + 1); }, self));
}

Tensor sigmoid(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& y) { return grad * (1 - y) * y; };
  return differentiable("SigmoidBackward0", map("sigmoid", Op::kSigmoid, {&self}),
                        fused_wrt(self, formula, save_result));
}

Tensor logit(const Tensor& self, std::optional<double> eps) {
  constexpr auto body = [](const Tensor& x, const Tensor& low, bool clamps) {
    const Tensor p = clamps ? where(x < low, low, minimum(x, 1 - low)) : x;
    return log(p / (1 - p));
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& low, bool clamps) {
    const double outside = clamps ? 0 : std::numeric_limits<double>::quiet_NaN();
    return where((x < low) | (x > 1 - low), outside, grad / (x * (1 - x)));
  };
  const bool clamps = eps.has_value() && *eps >= 0;
  const Scalar low = clamps ? *eps : 0.0;
  return differentiable("LogitBackward0", compose_unary("logit", body, self, low, clamps),
                        fused_wrt<"clamps">(self, formula, self, low, clamps));
}

Tensor logaddexp(const Tensor& self, const Tensor& other) {
  // Equal infinities have no difference to subtract.
  constexpr auto body = [](const Tensor& a, const Tensor& b) {
    return maximum(a, b) + log1p(exp(where(a == b, 0, -abs(a - b))));
  };
  constexpr auto by_first = [](const Tensor& grad, const Tensor& a, const Tensor& b) { return grad * sigmoid(a - b); };
  return differentiable("LogaddexpBackward0",
                        compose("logaddexp", floating_dtype("logaddexp", self, other), body, self, other),
                        {fused_wrt(self, by_first, self, other), fused_wrt(other, by_first, other, self)});
}

Tensor xlogy(const Tensor& self, const Tensor& other) {
  return differentiable("XlogyBackward0", x_log_y(self, other),
                        {fused_wrt(self, kXlogyByX, self, other), fused_wrt(other, kXlogyByY, self, other)});
}

Tensor xlogy(const Scalar& self, const Tensor& other) {
  return differentiable("XlogyBackward1", x_log_y(number(self), other), fused_wrt(other, kXlogyByY, self, other));
}

Tensor xlogy(const Tensor& self, const Scalar& other) {
  return differentiable("XlogyBackward2", x_log_y(self, number(other)), fused_wrt(self, kXlogyByX, self, other));
}

Tensor& exp_(const Tensor& self) { return in_place("exp_", Op::kExp, exp, self); }
Tensor& exp2_(const Tensor& self) { return in_place("exp2_", Op::kExp2, exp2, self); }
Tensor& expm1_(const Tensor& self) { return in_place("expm1_", Op::kExpm1, expm1, self); }
Tensor& log_(const Tensor& self) { return in_place("log_", Op::kLog, log, self); }
Tensor& log2_(const Tensor& self) { return in_place("log2_", Op::kLog2, log2, self); }
Tensor& log10_(const Tensor& self) { return in_place("log10_", Op::kLog10, log10, self); }
Tensor& log1p_(const Tensor& self) { return in_place("log1p_", Op::kLog1p, log1p, self); }
Tensor& sigmoid_(const Tensor& self) { return in_place("sigmoid_", Op::kSigmoid, sigmoid, self); }

Tensor& logit_(const Tensor& self, std::optional<double> eps) {
  return update("logit_", self, {}, [&](const Tensor& old) { return logit(old, eps); });
}

Tensor& PointwiseMethods::xlogy_(const Tensor& other) const {
  return in_place("xlogy_", astern::xlogy, self(this), other);
}

Tensor& PointwiseMethods::xlogy_(const Scalar& other) const {
  return in_place("xlogy_", astern::xlogy, self(this), other);
}

}  // namespace astern
