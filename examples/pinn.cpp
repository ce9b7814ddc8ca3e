// A physics-informed net: it learns a damped spring's motion from the equation alone, with no data. The loss holds the
// net's second derivative, so its gradient is a third derivative. It is smooth and has no noise, which suits LBFGS in
// float64. The one argument is the number of rounds of training.
//
//   u'' + 2 d u' + w^2 u = 0 for t from 0 to 1,   u(0) = 1,   u'(0) = 0
#include <astern/astern.h>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <string_view>

namespace {

namespace nn = astern::nn;
using astern::Tensor;

constexpr double kDamping = 1;     // d
constexpr double kFrequency = 10;  // w
constexpr int64_t kWidth = 20;
constexpr int64_t kPoints = 64;  // Where the equation is enforced.
constexpr int64_t kIterationsPerRound = 100;

struct Spring : nn::Module {
  // The factor t^2 makes both initial conditions hold whatever the weights are.
  Tensor forward(const Tensor& t) { return 1 + t.square() * kFrequency * fc3(fc2(fc1(4 * t - 2).tanh()).tanh()); }

  nn::Linear fc1 = register_module("fc1", nn::Linear(1, kWidth));
  nn::Linear fc2 = register_module("fc2", nn::Linear(kWidth, kWidth));
  nn::Linear fc3 = register_module("fc3", nn::Linear(kWidth, 1));
};

// Each row of `y` depends only on that row of `t`, so one pass gives every derivative. `create_graph` makes the result
// differentiable in its turn.
Tensor derivative(const Tensor& y, const Tensor& t) {
  return astern::autograd::grad({y}, {t}, {astern::ones_like(y)}, /*retain_graph=*/true, /*create_graph=*/true)[0];
}

Tensor mean_square_residual(Spring& model) {
  const Tensor t = astern::linspace(0, 1, kPoints).unsqueeze(1).requires_grad_();
  const Tensor u = model.forward(t), velocity = derivative(u, t), acceleration = derivative(velocity, t);
  return (acceleration + 2 * kDamping * velocity + kFrequency * kFrequency * u).square().mean();
}

// Against the exact solution, on a grid that is finer than the one for training.
double largest_error(Spring& model) {
  const astern::NoGradGuard no_grad;
  const Tensor t = astern::linspace(0, 1, 1000).unsqueeze(1);
  const double w = std::sqrt(kFrequency * kFrequency - kDamping * kDamping);
  const Tensor exact = (-kDamping * t).exp() * ((w * t).cos() + kDamping / w * (w * t).sin());
  return (model.forward(t) - exact).abs().max().item<double>();
}

void train(int rounds) {
  astern::set_default_dtype(astern::kFloat64);
  astern::manual_seed(0);
  Spring model;
  astern::optim::LBFGS optimizer(model.parameters(), astern::optim::LBFGSOptions()
                                                         .line_search_fn("strong_wolfe")
                                                         .max_iter(kIterationsPerRound)
                                                         .tolerance_grad(0)
                                                         .tolerance_change(0));
  // The forward pass and all three backward passes become one program.
  const auto closure = astern::compile(
      [&] {
        optimizer.zero_grad();
        const Tensor loss = mean_square_residual(model);
        loss.backward();
        return loss.detach();
      },
      {.frozen = true});
  for (int round = 1; round <= rounds; ++round) {
    optimizer.step(closure);
    std::printf("round %2d: residual %.2e, largest error %.2e\n", round, mean_square_residual(model).item<double>(),
                largest_error(model));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view text = argc > 1 ? argv[1] : "10";
  int rounds = 0;
  if (argc > 2 || std::from_chars(text.begin(), text.end(), rounds).ptr != text.end() || rounds < 1) {
    std::fprintf(stderr, "usage: pinn [ROUNDS]\n");
    return 2;
  }
  train(rounds);
}
