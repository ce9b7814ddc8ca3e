// Runs Adam inside backward, in post-accumulate-grad hooks. Each gradient is used and freed as soon as it is complete,
// where the ordinary loop holds all of them until `step()`. The weights come out the same, in less memory.
#include <astern/astern.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace {

namespace nn = astern::nn;
using astern::Tensor;
using astern::optim::Adam;

constexpr int kLayers = 16, kSteps = 10;
constexpr int64_t kWidth = 512, kBatchSize = 16;
constexpr double kLearningRate = 1e-4, kBeta1 = 0.9, kBeta2 = 0.999, kEps = 1e-8;

struct Model : nn::Module {
  Model() {
    for (int i = 0; i < kLayers; ++i) layers.push_back(register_module(std::to_string(i), nn::Linear(kWidth, kWidth)));
  }

  Tensor loss_on_a_random_batch() {
    const Tensor input = astern::randn({kBatchSize, kWidth});
    Tensor x = input;
    for (nn::Linear& layer : layers) x = x + layer(x).tanh();
    return astern::mse_loss(x, input.sin());
  }

  std::vector<nn::Linear> layers;
};

void ordinary_loop(Model& model) {
  Adam optimizer(model.parameters(), kLearningRate);
  for (int step = 0; step < kSteps; ++step) {
    model.loss_on_a_random_batch().backward();
    optimizer.step();
    optimizer.zero_grad();
  }
}

// Each parameter has an optimiser of its own. Compiled backward stops at each hook, and calls it.
void adam_in_hooks(Model& model) {
  std::vector<astern::HookHandle> hooks;
  for (const Tensor& parameter : model.parameters()) {
    const auto optimizer = std::make_shared<Adam>(std::vector{parameter}, kLearningRate);
    hooks.push_back(parameter.register_post_accumulate_grad_hook([optimizer](const Tensor&) {
      optimizer->step();
      optimizer->zero_grad();
    }));
  }
  for (int step = 0; step < kSteps; ++step) model.loss_on_a_random_batch().backward();
  // Each hook owns an optimiser that owns the hook's parameter, so neither would be freed otherwise.
  for (astern::HookHandle& hook : hooks) hook.remove();
}

// Compiled backward fuses a traced hook's arithmetic with its own. The hook captures nothing: its state is passed in.
void adam_in_traced_hooks(Model& model) {
  const auto update = [](const Tensor& parameter, const Tensor& mean, const Tensor& square, const Tensor& step) {
    const Tensor grad = parameter.grad();
    mean.mul_(kBeta1).add_(grad, 1 - kBeta1);
    square.mul_(kBeta2).addcmul_(grad, grad, 1 - kBeta2);
    const Tensor bias1 = 1 - astern::pow(kBeta1, step), bias2 = 1 - astern::pow(kBeta2, step);
    parameter.addcdiv_(mean, (square / bias2).sqrt_().add_(kEps).mul_(bias1), -kLearningRate);
    parameter.mutable_grad() = Tensor();
  };
  const Tensor step = astern::zeros({}, astern::kFloat64);
  for (const Tensor& parameter : model.parameters()) {
    const Tensor mean = astern::zeros_like(parameter), square = astern::zeros_like(parameter);
    parameter.register_post_accumulate_grad_hook(astern::traced(update, mean, square, step));
  }
  while (step.add_(1).item<int>() <= kSteps) model.loss_on_a_random_batch().backward();
}

struct Outcome {
  double peak_mib;
  Tensor weights;
};

// `Mode` is `EagerAutograd` or `CompiledAutograd`. The peak counts the model and the optimiser's state too.
template <class Mode>
Outcome measure(void (*train)(Model&)) {
  const Mode mode;
  const int64_t bytes_before = astern::memory::stats().live_bytes;
  astern::manual_seed(0);
  Model model;
  astern::memory::reset_peak();
  train(model);
  const int64_t peak_bytes = astern::memory::stats().peak_bytes - bytes_before;

  std::vector<Tensor> weights;
  for (const Tensor& parameter : model.parameters()) weights.push_back(parameter.detach().flatten());
  return {static_cast<double>(peak_bytes) / (1 << 20), astern::cat(weights)};
}

}  // namespace

int main() {
  const Tensor initial = measure<astern::EagerAutograd>([](Model&) {}).weights;
  const Tensor expected = measure<astern::EagerAutograd>(ordinary_loop).weights;
  // As a fraction of the distance that training moved the weights.
  const auto error = [&](const Outcome& outcome) {
    return ((outcome.weights - expected).norm() / (expected - initial).norm()).item<double>();
  };
  const auto report = [&](const char* name, void (*train)(Model&)) {
    const Outcome eager = measure<astern::EagerAutograd>(train), compiled = measure<astern::CompiledAutograd>(train);
    std::printf("%-20s %8.1f MiB %11.1f MiB %20.1e\n", name, eager.peak_mib, compiled.peak_mib,
                std::max(error(eager), error(compiled)));
  };

  std::printf("%d steps of Adam on %.1f MiB of weights\n", kSteps, static_cast<double>(initial.nbytes()) / (1 << 20));
  std::printf("%-20s %12s %15s %20s\n", "", "peak, eager", "peak, compiled", "weights differ by");
  report("ordinary loop", ordinary_loop);
  report("Adam in hooks", adam_in_hooks);
  report("Adam in traced hooks", adam_in_traced_hooks);
}
