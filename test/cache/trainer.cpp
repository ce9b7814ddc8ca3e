// For `processes`: trains a model that needs a dozen kernels, and prints its loss and where they came from. With the
// argument `background`, it exits while they are being generated, and fails if its steps have waited for its products'
// code.
#include <astern/astern.h>

#include <iomanip>
#include <iostream>
#include <thread>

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
  const std::thread::id caller = std::this_thread::get_id();
  bool has_waited = false;
  astern::set_log_channels("kernels");
  astern::set_log_sink([&has_waited, caller](astern::LogLevel level, std::string_view channel, std::string_view line) {
    if (level == astern::LogLevel::kWarning) std::cerr << "[astern " << channel << "] warning: " << line << '\n';
    if (std::this_thread::get_id() == caller && line.starts_with("compiled the float64 matmul")) has_waited = true;
  });
  step();
  const double loss = step().item<double>();
  astern::set_log_sink(nullptr);
  astern::set_log_channels("");
  if (argc > 1 && has_waited) throw std::runtime_error("a step has waited for the code of a product");
  const astern::cache::Stats stats = astern::cache::stats();
  std::cout << std::setprecision(12) << loss << ' ' << stats.kernels_compiled << ' ' << stats.kernels_loaded << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
