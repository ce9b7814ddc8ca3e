// Trains a classifier on Fashion-MNIST. Look for four things: (1) the line that compiles backward, (2) a hook,
// (3) the cache's log, and (4) a compiled step.
#include <astern/astern.h>

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <functional>
#include <vector>

#include "classifier.h"
#include "terminal.h"

namespace {

using astern::Tensor;
using astern::data::datasets::MNIST;

void train(Classifier& model, const MNIST& data, astern::Device device, int epochs) {
  // (2) Any callable is a hook. Compiled backward calls it on every pass, with the real gradient.
  double gradient_norm = 0;
  auto hook = model.fc3->weight.register_hook([&](const Tensor& grad) { gradient_norm = grad.norm().item<double>(); });

  astern::optim::Adam optimizer(model.parameters(), kLearningRate);
  const Tensor images = data.images().to(device), labels = data.targets().to(device);
  const int64_t count = labels.size(0);
  for (int epoch = 0; epoch < epochs; ++epoch) {
    terminal::EpochProgress progress(epoch + 1, epochs, count);
    for (const Tensor& batch : astern::randperm(count, device).split(kBatchSize)) {
      optimizer.param_groups()[0].options().set_lr(kLearningRate * (1 - (epoch + progress.fraction()) / epochs));
      optimizer.zero_grad();
      const Tensor loss = model.loss(images.index_select(0, batch), labels.index_select(0, batch));
      loss.backward();
      optimizer.step();
      progress.advance(batch.size(0), loss.item<double>(), gradient_norm);
    }
  }
  hook.remove();
}

// (3) Without a sink, every line goes to stderr. This one keeps the misses, which say what changed, and a few hits.
void show_cache_log() {
  astern::set_log_channels("cache");
  astern::set_log_sink([hits = 0](astern::LogLevel, std::string_view channel, std::string_view line) mutable {
    if (!line.starts_with("hit") || ++hits <= 3) terminal::print_log(channel, line);
  });
}

template <class Guard>
void with(const std::function<void()>& work) {
  const Guard guard;
  work();
}

// (4) A step that always does the same can be compiled as a whole. The three take turns, so that a change in the
// machine's load falls on all.
void compare_step_times(Classifier& model, const MNIST& data, astern::Device device) {
  constexpr int kWarmUp = 10, kRounds = 101;
  const Tensor images = data.images().slice(0, 0, kBatchSize).to(device);
  const Tensor labels = data.targets().slice(0, 0, kBatchSize).to(device);
  astern::optim::Adam optimizer(model.parameters(), 1e-5);
  const auto step = [&] {
    optimizer.zero_grad();
    model.loss(images, labels).backward();
    optimizer.step();
  };
  struct Row {
    const char* name;
    std::function<void()> step;
    std::vector<double> milliseconds = {};
  } rows[] = {
      {"eager", [&] { with<astern::EagerAutograd>(step); }},
      {"compiled backward", [&] { with<astern::CompiledAutograd>(step); }},
      {"compiled step", astern::compile(step)},
      {"compiled step, frozen", astern::compile(step, {.frozen = true})},
  };

  for (int round = -kWarmUp; round < kRounds; ++round) {
    for (Row& row : rows) {
      const auto start = std::chrono::steady_clock::now();
      row.step();
      if (device.is_cuda()) astern::cuda::synchronize(device.index());  // So far the work is only queued.
      const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
      if (round >= 0) row.milliseconds.push_back(time.count());
    }
  }
  std::printf("one step (medians of %d):\n", kRounds);
  for (Row& row : rows) {
    std::ranges::sort(row.milliseconds);
    std::printf("  %-22s %.3f ms\n", row.name, row.milliseconds[kRounds / 2]);
  }
}

void run(const terminal::Settings& settings) {
  const astern::Device device(settings.device);
  const MNIST training_data(settings.data), test_data(settings.data, MNIST::Mode::kTest);
  astern::manual_seed(0);
  Classifier model;
  model.to(device);

  show_cache_log();
  if (settings.eager) {
    const astern::EagerAutograd eager;
    train(model, training_data, device, settings.epochs);
  } else {
    const astern::CompiledAutograd compiled;  // (1) While this lives, backward() compiles. Nothing else changes.
    train(model, training_data, device, settings.epochs);
  }
  astern::set_log_channels("");

  const astern::cache::Stats stats = astern::cache::stats();
  std::printf("test accuracy: %.2f%%\n", model.percent_correct(test_data));
  std::printf("cache: %" PRId64 " hits, %" PRId64 " misses\n", stats.hits, stats.misses);
  compare_step_times(model, training_data, device);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(terminal::parse_arguments("fashion_mnist", argc, argv, {.device = true}));
  } catch (const astern::Error& error) {
    std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
    return 1;
  }
}
