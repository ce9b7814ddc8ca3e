#include "astern/engine/ops/activations.h"

#include <numbers>

#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

template <class Body, class... Added>
Array activation(std::string_view op, Body body, const Tensor& x, const Added&... needs) {
  check_floating(op, x);
  return compose_unary(op, body, x, needs...);
}

// An in-place op that saves its result in place of its input can tell the two sides of 0 apart only if signs are kept.
void check_keeps_signs(std::string_view op, const Tensor& x, std::initializer_list<Scalar> factors) {
  for (const Scalar& factor : factors) {
    if (factor.toDouble() < 0 && records({&x})) {
      fail("{}: cannot be differentiated with the negative factor {}; use the form that is not in place", op, factor);
    }
  }
}

// This computes the function when `value` is `x`, and the input's gradient when `value` is the result's gradient.
constexpr auto kLeaky = [](const Tensor& value, const Tensor& x, const Tensor& slope) {
  return where(x > 0, value, value * slope);
};

Array leaky_value(const Tensor& x, const Scalar& slope) {
  return activation("leaky_relu", [](const Tensor& x, const Tensor& slope) { return kLeaky(x, x, slope); }, x, slope);
}

struct Elu {
  static Elu selu() { return {"selu", 1.6732632423543772848, 1.0507009873554804934, 1}; }
  static Elu celu(const Scalar& alpha) {
    if (alpha.toDouble() == 0) fail("celu: alpha must not be 0");
    return {"celu", alpha, 1, 1 / alpha.toDouble()};
  }

  Array value(const Tensor& x) const {
    constexpr auto body = [](const Tensor& x, const Tensor& alpha, const Tensor& scale, const Tensor& input_scale) {
      return where(x <= 0, expm1(x * input_scale) * (alpha * scale), x * scale);
    };
    return activation(op, body, x, alpha, scale, input_scale);
  }

  Tensor apply(const char* node, const Tensor& x) const {
    // Were `exp` to overflow on the side not taken, the second derivative would be NaN.
    constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& alpha, const Tensor& scale,
                                const Tensor& input_scale) {
      return grad * scale * where(x <= 0, alpha * input_scale * exp(clamp_max(x, 0) * input_scale), 1);
    };
    return differentiable(node, value(x), fused_wrt(x, formula, x, alpha, scale, input_scale));
  }

  Tensor& apply_in_place(const char* node, std::string_view name, const Tensor& x) const {
    constexpr auto formula = [](const Tensor& grad, const Tensor& y, const Tensor& alpha, const Tensor& scale,
                                const Tensor& input_scale) {
      return grad * where(y <= 0, input_scale * (y + alpha * scale), scale);
    };
    check_keeps_signs(name, x, {alpha, scale, input_scale});
    return update(name, x, {}, [&](const Tensor& old) {
      return differentiable(node, value(old), fused_wrt(old, formula, save_result, alpha, scale, input_scale));
    });
  }

  std::string_view op;
  Scalar alpha;
  Scalar scale;
  Scalar input_scale;
};

constexpr double kInverseSqrt2 = std::numbers::sqrt2 / 2;
constexpr double kSqrt2OverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

Tensor gelu_tanh(const Tensor& x) { return tanh(kSqrt2OverPi * (x + kGeluCubic * (x * x * x))); }

Tensor normal_distribution(const Tensor& x, bool approximates) {
  return 0.5 * (1 + (approximates ? gelu_tanh(x) : erf(x * kInverseSqrt2)));
}

Tensor normal_density(const Tensor& x, bool approximates) {
  if (!approximates) return 0.5 * kSqrt2OverPi * exp(-0.5 * (x * x));
  return 0.5 * kSqrt2OverPi * (1 - square(gelu_tanh(x))) * (1 + 3 * kGeluCubic * (x * x));
}

}  // namespace

Tensor relu(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& y) { return where(y <= 0, 0, grad); };
  if (array_of(self, "relu").dtype() == kBool) fail("relu: cannot take a bool tensor; convert it with to()");
  const Tensor zero = number(0);
  return differentiable("ReluBackward0", map("relu", Op::kMaximum, {&self, &zero}),
                        fused_wrt(self, formula, save_result));
}

Tensor relu6(const Tensor& self) { return hardtanh(self, 0, 6); }

Tensor threshold(const Tensor& self, const Scalar& threshold, const Scalar& value) {
  constexpr auto body = [](const Tensor& x, const Tensor& limit, const Tensor& value) {
    return where(x <= limit, value, x);
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& limit) {
    return where(x <= limit, 0, grad);
  };
  const Dtype dtype = array_of(self, "threshold").dtype();
  check_range("threshold", threshold, dtype);
  check_range("threshold", value, dtype);
  return differentiable("ThresholdBackward0", compose("threshold", dtype, body, self, threshold, value),
                        fused_wrt(self, formula, self, threshold));
}

Tensor leaky_relu(const Tensor& self, const Scalar& negative_slope) {
  return differentiable("LeakyReluBackward0", leaky_value(self, negative_slope),
                        fused_wrt(self, kLeaky, self, negative_slope));
}

Tensor elu(const Tensor& self, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  return Elu{"elu", alpha, scale, input_scale}.apply("EluBackward0", self);
}

Tensor selu(const Tensor& self) { return Elu::selu().apply("EluBackward0", self); }
Tensor celu(const Tensor& self, const Scalar& alpha) { return Elu::celu(alpha).apply("CeluBackward0", self); }

Tensor gelu(const Tensor& self, std::string_view approximate) {
  constexpr auto body = [](const Tensor& x, bool approximates) { return x * normal_distribution(x, approximates); };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, bool approximates) {
    return grad * (normal_distribution(x, approximates) + x * normal_density(x, approximates));
  };
  const bool approximates = approximate == "tanh";
  if (!approximates && approximate != "none")
    fail(R"(gelu: approximate must be "none" or "tanh", but is "{}")", approximate);
  return differentiable("GeluBackward0", activation("gelu", body, self, approximates),
                        fused_wrt<"approximates">(self, formula, self, approximates));
}

Tensor silu(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    const Tensor gate = sigmoid(x);
    return grad * gate * (1 + x * (1 - gate));
  };
  return differentiable(
      "SiluBackward0",
      activation("silu", [](const Tensor& x) { return x * sigmoid(x); }, self), fused_wrt(self, formula, self));
}

Tensor mish(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    const Tensor gate = tanh(softplus(x));
    return grad * (gate + x * sigmoid(x) * (1 - gate * gate));
  };
  return differentiable(
      "MishBackward0",
      activation("mish", [](const Tensor& x) { return x * tanh(softplus(x)); }, self), fused_wrt(self, formula, self));
}

Tensor softplus(const Tensor& self, const Scalar& beta, const Scalar& threshold) {
  if (const Caster cast{"softplus", self}) return softplus(cast(self), beta, threshold);
  constexpr auto body = [](const Tensor& x, const Tensor& beta, const Tensor& limit) {
    const Tensor scaled = x * beta;
    return where(scaled > limit, x, log1p(exp(scaled)) / beta);
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& beta, const Tensor& limit) {
    const Tensor scaled = x * beta;
    return where(scaled > limit, grad, grad * sigmoid(scaled));
  };
  return differentiable("SoftplusBackward0", activation("softplus", body, self, beta, threshold),
                        fused_wrt(self, formula, self, beta, threshold));
}

Tensor hardsigmoid(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return where(abs(x) < 3, grad / 6, 0); };
  return differentiable("HardsigmoidBackward0",
                        activation(
                            "hardsigmoid", [](const Tensor& x) { return relu6(x + 3) / 6; }, self),
                        fused_wrt(self, formula, self));
}

Tensor hardswish(const Tensor& self) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) {
    return where(x <= -3, 0, where(x < 3, grad * (x / 3 + 0.5), grad));
  };
  return differentiable("HardswishBackward0",
                        activation(
                            "hardswish", [](const Tensor& x) { return x * relu6(x + 3) / 6; }, self),
                        fused_wrt(self, formula, self));
}

Tensor log_sigmoid(const Tensor& self) {
  constexpr auto body = [](const Tensor& x) { return clamp_max(x, 0) - log1p(exp(-abs(x))); };
  const Array value = activation("log_sigmoid", body, self);
  return differentiable("LogSigmoidBackward0", laid_out(value, Layout::contiguous(value.sizes())),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * sigmoid(-x); }, self));
}

Tensor& relu_(const Tensor& self) { return in_place("relu_", relu, self); }
Tensor& relu6_(const Tensor& self) { return in_place("relu6_", relu6, self); }
Tensor& silu_(const Tensor& self) { return in_place("silu_", silu, self); }
Tensor& mish_(const Tensor& self) { return in_place("mish_", mish, self); }
Tensor& hardsigmoid_(const Tensor& self) { return in_place("hardsigmoid_", hardsigmoid, self); }
Tensor& hardswish_(const Tensor& self) { return in_place("hardswish_", hardswish, self); }

Tensor& hardtanh_(const Tensor& self, const Scalar& min_val, const Scalar& max_val) {
  return in_place("hardtanh_", hardtanh, self, min_val, max_val);
}

Tensor& threshold_(const Tensor& self, const Scalar& threshold, const Scalar& value) {
  return in_place("threshold_", astern::threshold, self, threshold, value);
}

Tensor& gelu_(const Tensor& self, std::string_view approximate) {
  return update("gelu_", self, {}, [&](const Tensor& old) { return gelu(old, approximate); });
}

Tensor& leaky_relu_(const Tensor& self, const Scalar& negative_slope) {
  check_keeps_signs("leaky_relu_", self, {negative_slope});
  return update("leaky_relu_", self, {}, [&](const Tensor& old) {
    return differentiable("LeakyReluBackward1", leaky_value(old, negative_slope),
                          fused_wrt(old, kLeaky, save_result, negative_slope));
  });
}

Tensor& elu_(const Tensor& self, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  return Elu{"elu", alpha, scale, input_scale}.apply_in_place("EluBackward1", "elu_", self);
}

Tensor& selu_(const Tensor& self) { return Elu::selu().apply_in_place("EluBackward1", "selu_", self); }

Tensor& celu_(const Tensor& self, const Scalar& alpha) {
  return Elu::celu(alpha).apply_in_place("CeluBackward1", "celu_", self);
}

}  // namespace astern
