// The error functions and the gamma family. Those that are composed from other ops work in float64, whatever their
// dtype.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

using std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kSlopeOfErf = 2 * std::numbers::inv_sqrtpi;

// From `kFar` on, the asymptotic series with these Bernoulli numbers, B2 to B16, have converged.
constexpr int kFar = 10;
constexpr std::array kBernoulli{1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510};

// The sum over n = 2, 4, ... of `Bn * weight(n) / x^n`.
Tensor bernoulli_series(const Tensor& x, double (*weight)(double n)) {
  const Tensor step = reciprocal(x * x);
  Tensor sum = zeros_like(x);
  for (size_t k = kBernoulli.size(); k > 0; --k)
    sum = (sum + kBernoulli[k - 1] * weight(2 * static_cast<double>(k))) * step;
  return sum;
}

// The reflection formulas need only the distance to the nearest pole. Where `x` is not negative and no reflection is
// used, the distance is set to a harmless 0.5.
Tensor angle_from_pole(const Tensor& x) { return pi * where(x < 0, x - round(x), 0.5); }
Tensor reflected(const Tensor& x) { return where(x < 0, 1 - x, x); }

// `lgamma(2 + t)`, as Stirling's series at `kFar + t` less that at `kFar`. Every term vanishes with `t`, so the
// result stays accurate at its root.
Tensor log_gamma_past_two(const Tensor& t) {
  const Tensor far = t + kFar;
  Tensor sum = (far - 0.5) * log1p(t / kFar) + t * (std::log(kFar) - 1);
  Tensor change = -t / far;  // `(kFar / far)^(n - 1) - 1`, for the term with Bn.
  const Tensor step = change * (2 + change);
  for (size_t k = 0; k < kBernoulli.size(); ++k) {
    const double n = 2 * static_cast<double>(k + 1);
    sum = sum + kBernoulli[k] / (n * (n - 1) * std::pow(kFar, n - 1)) * change;
    change = change + step * (1 + change);
  }
  for (int k = 2; k < kFar; ++k) sum = sum - log1p(t / k);
  return sum;
}

Tensor log_gamma(const Tensor& x) {
  const Tensor z = reflected(x);
  const Tensor is_small = z < 1.5;
  const Tensor value = log_gamma_past_two(where(is_small, z - 1, z - 2)) - where(is_small, log(z), 0);
  return where(isinf(x), kInfinity, where(x < 0, std::log(pi) - log(abs(sin(angle_from_pole(x)))) - value, value));
}

Tensor log_gamma_slope(const Tensor& x) {
  const Tensor z = reflected(x);
  const Tensor far = z + kFar;
  Tensor value = log(far) - 0.5 / far - bernoulli_series(far, [](double n) { return 1 / n; });
  for (int k = kFar; k-- > 1;) value = value - reciprocal(z + k);
  value = value - reciprocal(z);
  const Tensor angle = angle_from_pole(x);
  return where(angle == 0, std::numeric_limits<double>::quiet_NaN(), where(x < 0, value - pi / tan(angle), value));
}

Tensor log_gamma_curvature(const Tensor& x) {
  const Tensor z = reflected(x);
  const Tensor far = z + kFar;
  Tensor value = (1 + 0.5 / far + bernoulli_series(far, [](double /*n*/) { return 1.0; })) / far;
  for (int k = kFar; k-- > 0;) value = value + pow(z + k, -2);
  return where(x < 0, square(pi / sin(angle_from_pole(x))) - value, value);
}

// Winitzki's approximation is within 0.2%, and each of Halley's steps triples the correct digits.
Tensor inverse_erf(const Tensor& y) {
  constexpr double kShape = 0.147;
  const Tensor size = abs(y);
  const Tensor log_rest = log1p(-size * size);
  const Tensor middle = 2 / (pi * kShape) + log_rest / 2;
  Tensor x = sqrt((sqrt(middle * middle - log_rest / kShape) - middle).clamp_min(0));
  for (int step = 0; step < 3; ++step) {
    const Tensor excess = where(size < 0.5, erf(x) - size, (1 - size) - erfc(x)) * exp(x * x) / kSlopeOfErf;
    x = x - excess / (1 + x * excess);
  }
  return where(y == 0, y, sign(y) * where(size == 1, kInfinity, x));
}

// Giles's two polynomials for float32.
Tensor inverse_erf_in_float32(const Tensor& y) {
  constexpr std::array kMiddle{2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                               -0.00125372503, -0.00417768164, 0.246640727,    1.50140941};
  constexpr std::array kTail{-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                             -0.0076224613,   0.00943887047,  1.00167406,    2.83297682};
  const auto polynomial = [](ArrayRef<double> coefficients, const Tensor& t) {
    Tensor sum = full_like(t, coefficients[0]);
    for (const double coefficient : coefficients.slice(1)) sum = sum * t + coefficient;
    return sum;
  };
  const Tensor depth = -log((1 - y) * (1 + y));
  const Tensor ratio = where(depth < 5, polynomial(kMiddle, depth - 2.5), polynomial(kTail, sqrt(depth) - 3));
  return y * where(depth == kInfinity, kInfinity, ratio);
}

template <Tensor (*function)(const Tensor&)>
constexpr auto kInFloat64 = [](const Tensor& x) { return function(x.to(kFloat64)).to(x.scalar_type()); };

}  // namespace

Tensor erf(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return kSlopeOfErf * exp(-(x * x)) * grad; };
  return differentiable("ErfBackward0", map("erf", Op::kErf, {&self}), fused_wrt(self, formula, self));
}

Tensor erfc(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return -kSlopeOfErf * exp(-(x * x)) * grad; };
  return differentiable("ErfcBackward0", map("erfc", Op::kErfc, {&self}), fused_wrt(self, formula, self));
}

Tensor erfinv(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return exp(x * x) / kSlopeOfErf * grad; };
  constexpr auto value = [](const Tensor& y) {
    return y.scalar_type() == kFloat32 ? inverse_erf_in_float32(y) : inverse_erf(y);
  };
  return differentiable("ErfinvBackward0", compose_unary("erfinv", value, self), fused_wrt(self, formula, save_result));
}

Tensor lgamma(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return grad * digamma(x); };
  return differentiable("LgammaBackward0", compose_unary("lgamma", kInFloat64<log_gamma>, self),
                        fused_wrt(self, formula, self));
}

Tensor digamma(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    return grad * kInFloat64<log_gamma_curvature>(x);
  };
  return differentiable("DigammaBackward0", compose_unary("digamma", kInFloat64<log_gamma_slope>, self),
                        fused_wrt(self, formula, self));
}

Tensor& erf_(const Tensor& self) { return in_place("erf_", Op::kErf, erf, self); }
Tensor& erfc_(const Tensor& self) { return in_place("erfc_", Op::kErfc, erfc, self); }

Tensor& PointwiseMethods::erfinv_() const { return in_place("erfinv_", astern::erfinv, self(this)); }
Tensor& PointwiseMethods::lgamma_() const { return in_place("lgamma_", astern::lgamma, self(this)); }
Tensor& PointwiseMethods::digamma_() const { return in_place("digamma_", astern::digamma, self(this)); }

}  // namespace astern
