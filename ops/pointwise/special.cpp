// The error functions and the gamma family. The latter works in float64, whatever its dtype.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common/autocast.h"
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
  // The factors `1 + t / k` share one logarithm. Beyond `kHuge` they are far below the result's last place.
  constexpr double kHuge = 1e30;
  const Tensor limited = t.clamp_max(kHuge);
  Tensor excess = limited / 2;
  for (int k = 3; k < kFar; ++k) excess = excess + limited * (1. / k) * (1 + excess);
  return sum - log1p(excess);
}

Tensor log_gamma(const Tensor& x) {
  const Tensor z = reflected(x);
  const Tensor is_small = z < 1.5;
  const Tensor value = log_gamma_past_two(where(is_small, z - 1, z - 2)) - where(is_small, log(z), 0);
  // A denormal angle would have lost its digits.
  const Tensor sine_over_pi = where(x > -1e-100, x, sin(angle_from_pole(x)) / pi);
  return where(isinf(x), kInfinity, where(x < 0, -log(abs(sine_over_pi)) - value, value));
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

// The terms go from the constant up. The even and the odd ones make two chains, which a processor can overlap.
Tensor polynomial(ArrayRef<double> terms, const Tensor& t) {
  const Tensor step = t * t;
  std::array sums{zeros_like(t), zeros_like(t)};
  for (size_t k = terms.size(); k-- > 0;) {
    const Tensor term = number(terms[k]);
    sums[k % 2] = wrap(map("polynomial", Op::kMulAdd, {&sums[k % 2], &step, &term}));
  }
  return sums[0] + t * sums[1];
}

// With r = sqrt(6 - log(1 - y^2)), erfinv(y) / (y r) is a smooth function of 1 / r. Each polynomial interpolates that
// at Chebyshev's points, over the range that its dtype can reach, which is mapped to [-1, 1].
Tensor inverse_erf(const Tensor& y) {
  constexpr std::array kForSingles{0.599939971,    -0.265487876,  -0.0251566711, 0.0455954749,    0.0226788374,
                                   -0.0157290352,  -0.0144473827, 0.00748923314, 0.00807374999,   -0.00394817065,
                                   -0.00405827249, 0.0018689598,  0.00174752113, -0.000633273578, -0.000555348644,
                                   0.000107144835, 9.15784008e-05};
  constexpr std::array kForDoubles{
      0.6759127456416668,    -0.31498898561841887,   -0.0880565113092294,    0.029184409465630966,
      0.07245344110375093,   0.041440753065934796,   -0.0431458667529892,    -0.06626593998132506,
      0.01422239354178111,   0.06875009814632621,    0.007576250400170037,   -0.05712623847778985,
      -0.021044160364583935, 0.03778958238881456,    0.02736178392824698,    -0.016767634845269292,
      -0.028239305122998958, -0.0009652767153359128, 0.024977056098486685,   0.012610498246319313,
      -0.01869586459509427,  -0.017838465254922255,  0.010986098691350856,   0.017991275956549948,
      -0.003933134667542443, -0.01496600711294061,   -0.0007112843949891297, 0.010553642784968776,
      0.002450722574487193,  -0.006228399025771408,  -0.0021413799531861694, 0.0029741517826448135,
      0.0011535180699085005, -0.0010930363095366844, -0.0004061022607219008, 0.0002873242367453951,
      8.646687780251582e-05, -4.767672572159776e-05, -8.499428003648823e-06, 3.723330317267531e-06};
  const bool is_single = y.scalar_type() == kFloat32;
  const double root = std::sqrt(6), scale = (is_single ? 10.125 : 7.75) / root, shift = is_single ? 3.15625 : 2.1875;
  const Tensor depth = -log((1 - y) * (1 + y)), r = sqrt(6 + depth);
  // This is `scale * root / r - shift`, but does not magnify the rounding of `r`.
  const Tensor t = (scale - shift) - scale * depth / (r * (r + root));
  return y * r *
         polynomial(is_single ? ArrayRef<double>(kForSingles) : ArrayRef<double>(kForDoubles), t)
             .masked_fill(r == kInfinity, 1);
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
  if (const Caster cast{"erfinv", self}) return erfinv(cast(self));
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return exp(x * x) / kSlopeOfErf * grad; };
  constexpr auto value = [](const Tensor& y) { return inverse_erf(y); };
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
