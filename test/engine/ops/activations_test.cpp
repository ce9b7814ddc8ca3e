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

TEST_CASE("activations have the right values and derivatives") {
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

}  // namespace
}  // namespace astern::test
