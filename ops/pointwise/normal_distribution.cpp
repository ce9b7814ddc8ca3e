// The normal distribution, and the other functions of `special::`. Those that need it work in float64.
#include <cmath>
#include <limits>
#include <numbers>

#include "astern/engine/ops/special.h"
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

using std::numbers::inv_sqrtpi, std::numbers::pi, std::numbers::sqrt2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// From `kFar` on, the asymptotic series has converged within `kTerms`.
Tensor scaled_erfc(const Tensor& x) {
  constexpr int kFar = 10, kTerms = 12;
  const Tensor step = 0.5 / (x * x);
  Tensor sum = ones_like(x);
  for (int k = kTerms; k > 0; --k) sum = 1 - (2 * k - 1) * step * sum;
  return where(x < kFar, exp(x * x) * erfc(x), sum * inv_sqrtpi / x);
}

Tensor log_of_share_below(const Tensor& x) {
  const Tensor t = x / sqrt2;
  return where(x < -1, log(scaled_erfc(-t) / 2) - t * t, log1p(-erfc(t) / 2));
}

// In the tails `2 p - 1` has lost the digits of `p`, which one of Halley's steps on the logarithm restores. Far out it
// starts from the asymptotic series instead.
Tensor normal_quantile(const Tensor& p) {
  const Tensor tail = minimum(p, 1 - p), depth = -2 * log(tail);
  Tensor square = depth - 6;
  for (int step = 0; step < 2; ++step) square = depth - log(2 * pi * (square + 2 - 3 / square));
  const Tensor guess = where(tail < 1e-10, -sqrt(square), sqrt2 * erfinv(2 * tail - 1));
  const Tensor t = guess / sqrt2, ratio = scaled_erfc(-t) / 2;
  const Tensor excess = log(ratio) - t * t + depth / 2, inverse_slope = ratio * std::sqrt(2 * pi);
  const Tensor x =
      guess - where(tail < 0.1, excess * inverse_slope / (1 + excess * (guess * inverse_slope + 1) / 2), 0);
  return where(tail == 0, -kInfinity, x) * where(p > 0.5, -1, 1);
}

template <Tensor (*function)(const Tensor&)>
constexpr auto kInFloat64 = [](const Tensor& x) { return function(x.to(kFloat64)).to(x.scalar_type()); };

}  // namespace

Tensor sinc(const Tensor& x) {
  constexpr auto value = [](const Tensor& x) { return where(x == 0, 1, sin(pi * x) / (pi * x)); };
  // Near 0 the two terms would cancel.
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    const Tensor is_near = x.abs() < 0.01, far = x.masked_fill(is_near, 1), t = pi * x.masked_fill(~is_near, 0),
                 square = t * t;
    return grad * where(is_near, pi * t * (-1. / 3 + square * (1. / 30 - square * (1. / 840 - square / 45360))),
                        (cos(pi * far) - sinc(far)) / far);
  };
  return differentiable("SincBackward0", compose_unary("sinc", value, x), fused_wrt(x, formula, x));
}

namespace special {

Tensor entr(const Tensor& x) {
  constexpr auto value = [](const Tensor& x) { return where(x < 0, -kInfinity, where(x == 0, 0, -x * log(x))); };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return -grad * (1 + log(x)); };
  return differentiable("SpecialEntrBackward0", compose_unary("entr", value, x), fused_wrt(x, formula, x));
}

Tensor xlog1py(const Tensor& x, const Tensor& y) {
  constexpr auto value = [](const Tensor& x, const Tensor& y) { return where((x == 0) & ~isnan(y), 0, x * log1p(y)); };
  constexpr auto by_x = [](const Tensor& grad, const Tensor& x, const Tensor& y) {
    return where((x == 0) & (y <= -1), 0, xlog1py(grad, y));
  };
  constexpr auto by_y = [](const Tensor& grad, const Tensor& x, const Tensor& y) { return grad * x / (y + 1); };
  return differentiable("SpecialXlog1PyBackward0", compose("xlog1py", floating_dtype("xlog1py", x, y), value, x, y),
                        {fused_wrt(x, by_x, x, y), fused_wrt(y, by_y, x, y)});
}

Tensor multigammaln(const Tensor& x, int64_t p) {
  if (p < 1) fail("multigammaln: p must be at least 1, but is {}", p);
  const Tensor halves = arange(p, dtype(floating_dtype("multigammaln", x)).device(x.device())) / 2;
  return lgamma(x.unsqueeze(-1) - halves).sum(-1) +
         static_cast<double>(p) * static_cast<double>(p - 1) * std::log(pi) / 4;
}

Tensor erfcx(const Tensor& x) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& y) {
    return 2 * grad * (x * y - inv_sqrtpi);
  };
  return differentiable("SpecialErfcxBackward0", compose_unary("erfcx", kInFloat64<scaled_erfc>, x),
                        fused_wrt(x, formula, x, save_result));
}

Tensor ndtr(const Tensor& x) {
  constexpr auto value = [](const Tensor& x) { return erfc(-x / sqrt2) / 2; };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    return grad * exp(-x * x / 2) / std::sqrt(2 * pi);
  };
  return differentiable("SpecialNdtrBackward0", compose_unary("ndtr", value, x), fused_wrt(x, formula, x));
}

Tensor log_ndtr(const Tensor& x) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    return grad * sqrt2 * inv_sqrtpi / erfcx(-x / sqrt2);
  };
  return differentiable("SpecialLogNdtrBackward0", compose_unary("log_ndtr", kInFloat64<log_of_share_below>, x),
                        fused_wrt(x, formula, x));
}

Tensor ndtri(const Tensor& p) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    return grad * std::sqrt(2 * pi) * exp(x * x / 2);
  };
  return differentiable("SpecialNdtriBackward0", compose_unary("ndtri", kInFloat64<normal_quantile>, p),
                        fused_wrt(p, formula, save_result));
}

}  // namespace special
}  // namespace astern
