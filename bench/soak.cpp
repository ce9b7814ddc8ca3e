// Trains for 100,000 steps with changing shapes, and hooks that come and go. Fails if resident memory keeps growing.
#include <astern/astern.h>

#include <cstdio>
#include <deque>
#include <random>
#include <string>

#include "resident.h"

namespace {

using astern::Tensor;
using bench::resident_mebibytes;

constexpr int kSteps = 100'000, kReports = 10;
constexpr int kReportsToSettle = 3;  // The caches fill meanwhile.
constexpr double kMostGrowth = 1.03;

class Training {
 public:
  // Eager, compiled backward and a frozen step take turns. There are more signatures than the cache holds.
  void step(int number) {
    if (number % 7 == 0) change_hooks(number);
    const Tensor x = astern::randn({1 + pick(200), 16});
    if (number % 3 == 0) return plain_step(x);
    if (number % 3 == 1) return compiled_step_(x);
    const astern::CompiledAutograd compiled({.on_miss = astern::OnMiss::kAlwaysCompile});
    plain_step(x);
  }

 private:
  int64_t pick(int64_t count) { return std::uniform_int_distribution<int64_t>(0, count - 1)(random_); }

  void plain_step(const Tensor& x) {
    optimizer_.zero_grad();
    astern::mse_loss(model_->forward(x), x.sum(1, true)).backward();
    optimizer_.step();
  }

  void change_hooks(int number) {
    const Tensor parameter = model_->parameters()[pick(4)];
    const std::string name = "hook " + std::to_string(number);
    const auto scale = [](const Tensor& grad, const Tensor& factor) { return grad * factor; };
    hooks_.push_back(pick(2) == 0 ? parameter.register_hook([kept = astern::ones({256})](const Tensor&) {}, name)
                                  : parameter.register_hook(astern::traced(scale, astern::ones({})), name));
    for (; std::ssize(hooks_) > 2; hooks_.pop_front()) hooks_.front().remove();
  }

  std::mt19937 random_{0};
  astern::nn::Sequential model_{astern::nn::Linear(16, 32), astern::nn::Tanh(), astern::nn::Linear(32, 1)};
  astern::optim::Adam optimizer_{model_->parameters()};
  std::deque<astern::HookHandle> hooks_;
  std::function<void(const Tensor&)> compiled_step_ = astern::compile(
      [this](const Tensor& x) { plain_step(x); }, {.on_miss = astern::OnMiss::kAlwaysCompile, .frozen = true});
};

}  // namespace

int main() {
  astern::set_log_sink([](astern::LogLevel, std::string_view, std::string_view) {});  // That the cache keeps missing.
  Training training;
  double settled = 0;
  for (int report = 1; report <= kReports; ++report) {
    for (int i = 0; i < kSteps / kReports; ++i) training.step((report - 1) * (kSteps / kReports) + i);
    const astern::cache::Stats stats = astern::cache::stats();
    std::printf("step %6d: %.1f MiB resident; %lld misses, %lld evictions\n", report * (kSteps / kReports),
                resident_mebibytes(), static_cast<long long>(stats.misses), static_cast<long long>(stats.evictions));
    std::fflush(stdout);
    if (report == kReportsToSettle) settled = resident_mebibytes();
  }
  const double ratio = resident_mebibytes() / settled;
  std::printf("the end over step %d: %.3f (target at most %.2f)\n", kReportsToSettle * kSteps / kReports, ratio,
              kMostGrowth);
  return ratio <= kMostGrowth ? 0 : 1;
}
