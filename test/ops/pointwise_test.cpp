// The value, node name and first two derivatives of every pointwise op.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "test/support/op_table.h"

namespace astern::test {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double clamped_to_six(double x) { return std::clamp(x, 0.0, 6.0); }

double gelu_by_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

TEST_CASE("arithmetic has the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor y = spread({3}, 0.6, 1.5, 1);
  // clang-format off
  check_ops({
      {"add", [](In a, In b) { return a.add(b); }, {x, y}, each([](double a, double b) { return a + b; }),
       "AddBackward0", [](In a, In b) { return a.add_(b); }},
      {"add with alpha", [](In a, In b) { return a.add(b, 0.3); }, {x, y},
       each([](double a, double b) { return a + 0.3 * b; }), "AddBackward0", [](In a, In b) { return a.add_(b, 0.3); }},
      {"add a number", [](In a) { return a.add(2, 3); }, {x}, each([](double a) { return a + 6; }), "AddBackward1",
       [](In a) { return a.add_(2, 3); }},
      {"sub", [](In a, In b) { return a.sub(b); }, {x, y}, each([](double a, double b) { return a - b; }),
       "SubBackward0", [](In a, In b) { return a.sub_(b); }},
      {"sub with alpha", [](In a, In b) { return a.sub(b, 3); }, {x, y},
       each([](double a, double b) { return a - 3 * b; }), "SubBackward0", [](In a, In b) { return a.sub_(b, 3); }},
      {"sub a number", [](In a) { return a.sub(0.1, 0.7); }, {x}, each([](double a) { return a - 0.07; }),
       "SubBackward1", [](In a) { return a.sub_(0.1, 0.7); }},
      {"rsub", [](In a, In b) { return rsub(a, b, 2); }, {x, y}, each([](double a, double b) { return b - 2 * a; }),
       "RsubBackward0"},
      {"rsub a number", [](In a) { return rsub(a, 0.1); }, {x}, each([](double a) { return 0.1 - a; }),
       "RsubBackward1"},
      {"number - x", [](In a) { return 0.1 - a; }, {x}, each([](double a) { return 0.1 - a; }), "SubBackward0"},
      {"neg", [](In x) { return x.neg(); }, {x}, each([](double x) { return -x; }), "NegBackward0",
       [](In x) { return x.neg_(); }},
      {"mul", [](In a, In b) { return a.mul(b); }, {x, y}, each([](double a, double b) { return a * b; }),
       "MulBackward0", [](In a, In b) { return a.mul_(b); }},
      {"mul, both broadcast", [](In a, In b) { return a * b; }, {spread({2, 1}), y},
       each([](double a, double b) { return a * b; }), "MulBackward0"},
      {"mul by itself", [](In a) { return a.mul(a); }, {x}, each([](double a) { return a * a; }), "MulBackward0"},
      {"mul by a number", [](In a) { return a.mul(0.1); }, {x}, each([](double a) { return a * 0.1; }), "MulBackward1",
       [](In a) { return a.mul_(0.1); }},
      {"div", [](In a, In b) { return a.div(b); }, {x, y}, each([](double a, double b) { return a / b; }),
       "DivBackward0", [](In a, In b) { return a.div_(b); }},
      {"div by a 0-dim tensor", [](In a, In b) { return a / b; }, {x, reals(0.7)},
       each([](double a, double b) { return a / b; }), "DivBackward0", [](In a, In b) { return a /= b; }},
      {"div by a number", [](In a) { return a.div(0.3); }, {x}, each([](double a) { return a / 0.3; }), "DivBackward1",
       [](In a) { return a.div_(0.3); }},
      {"number / x", [](In a) { return 0.1 / a; }, {y}, each([](double a) { return 0.1 / a; }), "DivBackward0"},
      {"div, truncating", [](In a, In b) { return a.div(b, "trunc"); }, {x, y},
       each([](double a, double b) { return std::trunc(a / b); }), "DivBackward2",
       [](In a, In b) { return a.div_(b, "trunc"); }},
      {"div by a number, flooring", [](In a) { return a.div(0.3, "floor"); }, {x},
       each([](double a) { return std::floor(a / 0.3); }), "DivBackward3", [](In a) { return a.div_(0.3, "floor"); }},
      {"floor_divide", [](In a, In b) { return a.floor_divide(b); }, {x, y},
       each([](double a, double b) { return std::floor(a / b); }), "DivBackward2",
       [](In a, In b) { return a.floor_divide_(b); }},
      {"remainder", [](In a, In b) { return a.remainder(b); }, {x, y},
       each([](double a, double b) { return a - b * std::floor(a / b); }), "RemainderBackward1",
       [](In a, In b) { return a.remainder_(b); }},
      {"remainder by a number", [](In a) { return a.remainder(-0.7); }, {x},
       each([](double a) { return a + 0.7 * std::floor(a / -0.7); }), "RemainderBackward0",
       [](In a) { return a.remainder_(-0.7); }},
      {"number % x", [](In a) { return 5 % a; }, {y}, each([](double a) { return std::fmod(5, a); }),
       "RemainderBackward1"},
      {"fmod", [](In a, In b) { return a.fmod(b); }, {x, y}, each(std::fmod), "FmodBackward1",
       [](In a, In b) { return a.fmod_(b); }},
      {"fmod by a number", [](In a) { return a.fmod(0.7); }, {x}, each([](double a) { return std::fmod(a, 0.7); }),
       "FmodBackward0", [](In a) { return a.fmod_(0.7); }},
      {"lerp", [](In a, In b) { return a.lerp(b, 0.3); }, {x, y},
       each([](double a, double b) { return std::lerp(a, b, 0.3); }), "LerpBackward0",
       [](In a, In b) { return a.lerp_(b, 0.3); }},
      {"lerp by a tensor", [](In a, In b, In c) { return a.lerp(b, c); }, {x, y, spread({2, 1}, 0, 1)},
       each([](double a, double b, double c) { return std::lerp(a, b, c); }), "LerpBackward1",
       [](In a, In b, In c) { return a.lerp_(b, c); }},
      {"addcmul", [](In a, In b, In c) { return a.addcmul(b, c, 0.3); }, {x, spread({2, 1}), y},
       each([](double a, double b, double c) { return a + 0.3 * b * c; }), "AddcmulBackward0",
       [](In a, In b, In c) { return a.addcmul_(b, c, 0.3); }},
      {"addcdiv", [](In a, In b, In c) { return a.addcdiv(b, c, 0.3); }, {x, spread({2, 1}), y},
       each([](double a, double b, double c) { return a + 0.3 * b / c; }), "AddcdivBackward0",
       [](In a, In b, In c) { return a.addcdiv_(b, c, 0.3); }},
      {"abs", [](In x) { return x.abs(); }, {x}, each(std::fabs), "AbsBackward0", [](In x) { return x.abs_(); }},
      {"sign", [](In x) { return x.sign(); }, {x}, each([](double x) { return std::copysign(1.0, x); }),
       "SignBackward0", [](In x) { return x.sign_(); }},
      {"floor", [](In x) { return x.floor(); }, {x}, each(std::floor), "FloorBackward0",
       [](In x) { return x.floor_(); }},
      {"ceil", [](In x) { return x.ceil(); }, {x}, each(std::ceil), "CeilBackward0", [](In x) { return x.ceil_(); }},
      {"round", [](In x) { return x.round(); }, {x}, each(std::round), "RoundBackward0",
       [](In x) { return x.round_(); }},
      {"trunc", [](In x) { return x.trunc(); }, {x}, each(std::trunc), "TruncBackward0",
       [](In x) { return x.trunc_(); }},
      {"frac", [](In x) { return x.frac(); }, {x}, each([](double x) { return std::fmod(x, 1); }), "FracBackward0",
       [](In x) { return x.frac_(); }},
  });
  // clang-format on
}

TEST_CASE("powers, exponentials and logarithms have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor y = spread({3}, 0.6, 1.5, 1);
  const Tensor positive = spread({2, 3}, 0.3, 3);
  const Tensor chance = spread({2, 3}, 0.05, 0.95);
  // clang-format off
  check_ops({
      {"pow", [](In a, In b) { return a.pow(b); }, {positive, x}, each(std::pow), "PowBackward1",
       [](In a, In b) { return a.pow_(b); }},
      {"pow of a number", [](In a) { return pow(2.5, a); }, {x}, each([](double a) { return std::pow(2.5, a); }),
       "PowBackward2"},
      {"square", [](In x) { return x.square(); }, {x}, each([](double x) { return x * x; }), "PowBackward0",
       [](In x) { return x.square_(); }},
      {"reciprocal", [](In x) { return x.reciprocal(); }, {y}, each([](double x) { return 1 / x; }),
       "ReciprocalBackward0", [](In x) { return x.reciprocal_(); }},
      {"sqrt", [](In x) { return x.sqrt(); }, {positive}, each(std::sqrt), "SqrtBackward0",
       [](In x) { return x.sqrt_(); }},
      {"rsqrt", [](In x) { return x.rsqrt(); }, {positive}, each([](double x) { return 1 / std::sqrt(x); }),
       "RsqrtBackward0", [](In x) { return x.rsqrt_(); }},
      {"hypot", [](In a, In b) { return a.hypot(b); }, {x, y},
       each([](double a, double b) { return std::hypot(a, b); }), "HypotBackward0",
       [](In a, In b) { return a.hypot_(b); }},
      {"exp", [](In x) { return x.exp(); }, {x}, each(std::exp), "ExpBackward0", [](In x) { return x.exp_(); }},
      {"exp2", [](In x) { return x.exp2(); }, {x}, each(std::exp2), "Exp2Backward0", [](In x) { return x.exp2_(); }},
      {"expm1", [](In x) { return x.expm1(); }, {x}, each(std::expm1), "Expm1Backward0",
       [](In x) { return x.expm1_(); }},
      {"log", [](In x) { return x.log(); }, {positive}, each(std::log), "LogBackward0", [](In x) { return x.log_(); }},
      {"log2", [](In x) { return x.log2(); }, {positive}, each(std::log2), "Log2Backward0",
       [](In x) { return x.log2_(); }},
      {"log10", [](In x) { return x.log10(); }, {positive}, each(std::log10), "Log10Backward0",
       [](In x) { return x.log10_(); }},
      {"log1p", [](In x) { return x.log1p(); }, {positive}, each(std::log1p), "Log1PBackward0",
       [](In x) { return x.log1p_(); }},
      {"erf", [](In x) { return x.erf(); }, {x}, each(std::erf), "ErfBackward0", [](In x) { return x.erf_(); }},
      {"logit", [](In x) { return x.logit(); }, {chance}, each([](double p) { return std::log(p / (1 - p)); }),
       "LogitBackward0", [](In x) { return x.logit_(); }},
      {"logit with eps", [](In p) { return p.logit(0.25); }, {chance},
       each([](double p) { return std::clamp(std::log(p / (1 - p)), -std::log(3), std::log(3)); }), "LogitBackward0",
       [](In p) { return p.logit_(0.25); }},
      {"logaddexp", [](In a, In b) { return a.logaddexp(b); }, {x, y},
       each([](double a, double b) { return std::log(std::exp(a) + std::exp(b)); }), "LogaddexpBackward0"},
      {"xlogy", [](In a, In b) { return a.xlogy(b); }, {x, y}, each([](double a, double b) { return a * std::log(b); }),
       "XlogyBackward0", [](In a, In b) { return a.xlogy_(b); }},
      {"xlogy of a number", [](In b) { return xlogy(0.3, b); }, {y}, each([](double b) { return 0.3 * std::log(b); }),
       "XlogyBackward1"},
      {"xlogy by a number", [](In a) { return a.xlogy(0.3); }, {x}, each([](double a) { return a * std::log(0.3); }),
       "XlogyBackward2", [](In a) { return a.xlogy_(0.3); }},
  });
  // clang-format on
}

TEST_CASE("each exponent with a kernel of its own agrees with the general power", "[table]") {
  const double n = GENERATE(0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 1.7);
  CAPTURE(n);
  // clang-format off
  check_ops({
      {"pow", [n](In x) { return x.pow(n); }, {spread({2, 2}, 0.5, 2)}, [n](In x) { return x.pow(reals(n)); },
       "PowBackward0", [n](In x) { return x.pow_(n); }},
  });
  // clang-format on
}

TEST_CASE("circular and hyperbolic functions have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor unit = spread({2, 3}, -0.9, 0.9);
  // clang-format off
  check_ops({
      {"sin", [](In x) { return x.sin(); }, {x}, each(std::sin), "SinBackward0", [](In x) { return x.sin_(); }},
      {"cos", [](In x) { return x.cos(); }, {x}, each(std::cos), "CosBackward0", [](In x) { return x.cos_(); }},
      {"tan", [](In x) { return x.tan(); }, {unit}, each(std::tan), "TanBackward0", [](In x) { return x.tan_(); }},
      {"asin", [](In x) { return x.asin(); }, {unit}, each(std::asin), "AsinBackward0", [](In x) { return x.asin_(); }},
      {"acos", [](In x) { return x.acos(); }, {unit}, each(std::acos), "AcosBackward0", [](In x) { return x.acos_(); }},
      {"atan", [](In x) { return x.atan(); }, {x}, each(std::atan), "AtanBackward0", [](In x) { return x.atan_(); }},
      {"sinh", [](In x) { return x.sinh(); }, {x}, each(std::sinh), "SinhBackward0", [](In x) { return x.sinh_(); }},
      {"cosh", [](In x) { return x.cosh(); }, {x}, each(std::cosh), "CoshBackward0", [](In x) { return x.cosh_(); }},
      {"tanh", [](In x) { return x.tanh(); }, {x}, each(std::tanh), "TanhBackward0", [](In x) { return x.tanh_(); }},
      {"atan2", [](In a, In b) { return a.atan2(b); }, {x, spread({3}, -2, 2, 1)}, each(std::atan2), "Atan2Backward0",
       [](In a, In b) { return a.atan2_(b); }},
  });
  // clang-format on
}

TEST_CASE("choices between operands have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor y = spread({3}, -1, 1, 1);
  const Tensor mask = tensor({true, false, true});
  // clang-format off
  check_ops({
      {"maximum", [](In a, In b) { return a.maximum(b); }, {x, y}, each(std::fmax), "MaximumBackward0"},
      {"minimum", [](In a, In b) { return a.minimum(b); }, {x, y}, each(std::fmin), "MinimumBackward0"},
      {"clamp", [](In a) { return a.clamp(-0.5, 1); }, {x}, each([](double a) { return std::clamp(a, -0.5, 1.0); }),
       "ClampBackward1", [](In a) { return a.clamp_(-0.5, 1); }},
      {"clamp from below", [](In a) { return a.clamp(0.1); }, {x}, each([](double a) { return std::max(a, 0.1); }),
       "ClampBackward1", [](In a) { return a.clamp_(0.1); }},
      {"clip from above", [](In a) { return a.clip(std::nullopt, 0.1); }, {x},
       each([](double a) { return std::min(a, 0.1); }), "ClampBackward1",
       [](In a) { return a.clip_(std::nullopt, 0.1); }},
      {"clamp by tensors that may cross", [](In a, In b, In c) { return a.clamp(b, c); },
       {x, y, spread({2, 3}, -1, 2, 2)}, each([](double a, double b, double c) { return std::min(std::max(a, b), c); }),
       "ClampBackward0", [](In a, In b, In c) { return a.clamp_(b, c); }},
      {"clamp by a tensor from below", [](In a, In b) { return a.clamp(b); }, {x, y}, each(std::fmax), "ClampBackward0",
       [](In a, In b) { return a.clamp_(b); }},
      {"clamp by a tensor from above", [](In a, In b) { return a.clamp(Tensor(), b); }, {x, y}, each(std::fmin),
       "ClampBackward0", [](In a, In b) { return a.clamp_(Tensor(), b); }},
      {"clamp_min", [](In a) { return a.clamp_min(0.1); }, {x}, each([](double a) { return std::max(a, 0.1); }),
       "ClampMinBackward0", [](In a) { return a.clamp_min_(0.1); }},
      {"clamp_max", [](In a) { return a.clamp_max(0.1); }, {x}, each([](double a) { return std::min(a, 0.1); }),
       "ClampMaxBackward0", [](In a) { return a.clamp_max_(0.1); }},
      {"clamp_min by a tensor", [](In a, In b) { return a.clamp_min(b); }, {x, y}, each(std::fmax), "ClampMinBackward1",
       [](In a, In b) { return a.clamp_min_(b); }},
      {"clamp_max by a tensor", [](In a, In b) { return a.clamp_max(b); }, {x, y}, each(std::fmin), "ClampMaxBackward1",
       [](In a, In b) { return a.clamp_max_(b); }},
      {"where", [](In m, In a, In b) { return a.where(m, b); }, {mask, x, y},
       each([](double m, double a, double b) { return m != 0 ? a : b; }), "WhereBackward0"},
      {"where, or a number", [](In m, In a) { return where(m, a, 0.1); }, {mask, x},
       each([](double m, double a) { return m != 0 ? a : 0.1; }), "WhereBackward0"},
      {"where, a number or", [](In m, In a) { return where(m, 0.1, a); }, {mask, x},
       each([](double m, double a) { return m != 0 ? 0.1 : a; }), "WhereBackward0"},
      {"masked_fill", [](In a, In m) { return a.masked_fill(m, 0.1); }, {x, mask},
       each([](double a, double m) { return m != 0 ? 0.1 : a; }), "MaskedFillBackward0",
       [](In a, In m) { return a.masked_fill_(m, 0.1); }},
      {"masked_fill with a tensor", [](In a, In m, In b) { return a.masked_fill(m, b); }, {x, mask, reals(3)},
       each([](double a, double m, double b) { return m != 0 ? b : a; }), "MaskedFillBackward1",
       [](In a, In m, In b) { return a.masked_fill_(m, b); }},
      {"nan_to_num", [](In a) { return a.nan_to_num(1, 2, 3); }, {reals({0.5, NAN, INFINITY, -INFINITY})},
       gives({0.5, 1, 2, 3}), "NanToNumBackward0", [](In a) { return a.nan_to_num_(1, 2, 3); }},
  });
  // clang-format on
}

TEST_CASE("copies and overwrites have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor y = spread({3}, -1, 1, 1);
  // clang-format off
  check_ops({
      {"clone", [](In a) { return a.clone(); }, {x}, each([](double a) { return a; }), "CloneBackward0"},
      {"contiguous", [](In a) { return a.t().contiguous().t(); }, {x}, each([](double a) { return a; }), ""},
      {"to", [](In a) { return a.to(a.dtype(), false, true); }, {x}, each([](double a) { return a; }),
       "ToCopyBackward0"},
      {"copy_", [](In a, In b) { return a.clone().copy_(b); }, {x, y}, each([](double, double b) { return b; }),
       "torch::autograd::CopyBackwards"},
      {"fill_", [](In a) { return a.clone().fill_(0.1); }, {y}, gives({0.1, 0.1, 0.1}), "FillBackward2"},
      {"fill_ with a tensor", [](In a, In b) { return a.clone().fill_(b); }, {y, reals(2)}, gives({2, 2, 2}),
       "FillBackward3"},
      {"zero_", [](In a) { return a.clone().zero_(); }, {y}, gives({0, 0, 0}), "ZeroBackward0"},
      {"lt_", [](In a, In b) { return a.clone().lt_(b); }, {x, y},
       each([](double a, double b) { return a < b ? 1.0 : 0.0; }), "LtBackward1"},
      {"ge_ a number", [](In a) { return a.clone().ge_(0.1); }, {x},
       each([](double a) { return a >= 0.1 ? 1.0 : 0.0; }), "GeBackward0"},
      {"uniform_", [](In a) { return a.clone().uniform_(2, 2); }, {y}, gives({2, 2, 2}), "UniformBackward0"},
      {"normal_", [](In a) { return a.clone().normal_(2, 0); }, {y}, gives({2, 2, 2}), "NormalBackward0"},
      {"bernoulli_", [](In a) { return a.clone().bernoulli_(1); }, {y}, gives({1, 1, 1}), "BernoulliBackward2"},
      {"random_", [](In a) { return a.clone().random_(4, 5); }, {y}, gives({4, 4, 4}), "RandomBackward0"},
  });
  // clang-format on
}

TEST_CASE("activations have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  const Tensor wide = spread({2, 4}, -8, 8);
  // clang-format off
  check_ops({
      {"relu", [](In x) { return x.relu(); }, {x}, each([](double x) { return std::max(x, 0.0); }), "ReluBackward0",
       [](In x) { return x.relu_(); }},
      {"relu6", [](In x) { return relu6(x); }, {wide}, each(clamped_to_six), "HardtanhBackward0",
       [](In x) { return relu6_(x); }},
      {"hardtanh", [](In x) { return hardtanh(x, -0.5, 1); }, {x},
       each([](double x) { return std::clamp(x, -0.5, 1.0); }), "HardtanhBackward0",
       [](In x) { return hardtanh_(x, -0.5, 1); }},
      {"threshold", [](In x) { return threshold(x, 0.5, 7); }, {x}, each([](double x) { return x > 0.5 ? x : 7; }),
       "ThresholdBackward0", [](In x) { return threshold_(x, 0.5, 7); }},
      {"leaky_relu", [](In x) { return leaky_relu(x, 0.2); }, {x}, each([](double x) { return x > 0 ? x : 0.2 * x; }),
       "LeakyReluBackward0", [](In x) { return leaky_relu_(x, 0.2); }},
      {"elu", [](In x) { return elu(x, 2, 3, 0.5); }, {x},
       each([](double x) { return x > 0 ? 3 * x : 6 * std::expm1(x / 2); }), "EluBackward0",
       [](In x) { return elu_(x, 2, 3, 0.5); }},
      {"selu", [](In x) { return selu(x); }, {x},
       each([](double x) { return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * std::expm1(x)); }),
       "EluBackward0", [](In x) { return selu_(x); }},
      {"celu", [](In x) { return celu(x, 2); }, {x}, each([](double x) { return x > 0 ? x : 2 * std::expm1(x / 2); }),
       "CeluBackward0", [](In x) { return celu_(x, 2); }},
      {"gelu", [](In x) { return gelu(x); }, {x},
       each([](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }), "GeluBackward0",
       [](In x) { return gelu_(x); }},
      {"gelu by tanh", [](In x) { return gelu(x, "tanh"); }, {x}, each(gelu_by_tanh), "GeluBackward0",
       [](In x) { return gelu_(x, "tanh"); }},
      {"silu", [](In x) { return silu(x); }, {x}, each([](double x) { return x * logistic(x); }), "SiluBackward0",
       [](In x) { return silu_(x); }},
      {"mish", [](In x) { return mish(x); }, {x}, each([](double x) { return x * std::tanh(std::log1p(std::exp(x))); }),
       "MishBackward0", [](In x) { return mish_(x); }},
      {"softplus", [](In x) { return softplus(x, 2, 3); }, {x},
       each([](double x) { return x > 1.5 ? x : std::log1p(std::exp(2 * x)) / 2; }), "SoftplusBackward0"},
      {"sigmoid", [](In x) { return x.sigmoid(); }, {x}, each(logistic), "SigmoidBackward0",
       [](In x) { return x.sigmoid_(); }},
      {"log_sigmoid", [](In x) { return log_sigmoid(x); }, {wide}, each([](double x) { return std::log(logistic(x)); }),
       "LogSigmoidBackward0"},
      {"hardsigmoid", [](In x) { return hardsigmoid(x); }, {wide},
       each([](double x) { return clamped_to_six(x + 3) / 6; }), "HardsigmoidBackward0",
       [](In x) { return hardsigmoid_(x); }},
      {"hardswish", [](In x) { return hardswish(x); }, {wide},
       each([](double x) { return x * clamped_to_six(x + 3) / 6; }), "HardswishBackward0",
       [](In x) { return hardswish_(x); }},
  });
  // clang-format on
}

TEST_CASE("dropout's derivative is its mask", "[table]") {
  const auto reseeded = [](In x) {
    manual_seed(1);
    return x;
  };
  const auto kept = [=](In x) { return x * empty_like(reseeded(x)).bernoulli_(0.6) / 0.6; };
  // clang-format off
  check_ops({
      {"dropout", [=](In x) { return dropout(reseeded(x), 0.4, true); }, {spread({2, 4})}, kept, "MulBackward0",
       [=](In x) { return dropout_(reseeded(x), 0.4, true); }},
  });
  // clang-format on
}

}  // namespace
}  // namespace astern::test
