// For `processes`: trains a model that needs a dozen kernels, and prints its loss and where they came from. With the
// argument `background`, it exits while they are being generated.
#include <astern/astern.h>

#include <iomanip>
#include <iostream>

int main(int argc, char** /*argv*/) try {
  namespace nn = astern::nn;
  astern::manual_seed(1);
  nn::Sequential model(nn::Linear(8, 16), nn::LayerNorm(nn::LayerNormOptions({16})), nn::GELU(), nn::Linear(16, 4));
  model->to(astern::kFloat64);
  astern::optim::Adam optimizer(model->parameters());
  const astern::Tensor x = astern::randn({32, 8}, astern::kFloat64), labels = astern::randint(4, {32});
  const auto step = astern::compile(
      [&] {
        optimizer.zero_grad();
        const astern::Tensor loss = astern::cross_entropy_loss(model->forward(x), labels);
        loss.backward();
        optimizer.step();
        return loss.detach();
      },
      {.on_miss = argc > 1 ? astern::OnMiss::kBackground : astern::OnMiss::kBlock, .frozen = true});
  step();
  const double loss = step().item<double>();
  const astern::cache::Stats stats = astern::cache::stats();
  std::cout << std::setprecision(12) << loss << ' ' << stats.kernels_compiled << ' ' << stats.kernels_loaded << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
