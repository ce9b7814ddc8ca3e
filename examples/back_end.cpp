// Trains on Fashion-MNIST with backward run by the back end in interpreter.h, and a hook between its segments.
#include <astern/astern.h>

#include <cstdio>

#include "classifier.h"
#include "interpreter.h"
#include "terminal.h"

namespace {

using astern::Tensor;
using astern::data::datasets::MNIST;

void run(const terminal::Settings& settings) {
  const MNIST training_data(settings.data), test_data(settings.data, MNIST::Mode::kTest);
  astern::manual_seed(0);
  Classifier model;
  astern::optim::Adam optimizer(model.parameters(), kLearningRate);
  double gradient_norm = 0;
  model.fc3->weight.register_hook([&](const Tensor& grad) { gradient_norm = grad.norm().item<double>(); }, "norm");

  const auto back_end = std::make_shared<interpreter::BackEnd>();
  const astern::CompiledAutograd compiled({.compiler = back_end, .strict = true});
  const Tensor images = training_data.images(), labels = training_data.targets();
  for (int epoch = 0; epoch < settings.epochs; ++epoch) {
    terminal::EpochProgress progress(epoch + 1, settings.epochs, labels.size(0));
    for (const Tensor& batch : astern::randperm(labels.size(0)).split(kBatchSize)) {
      const double share_done = (epoch + progress.fraction()) / settings.epochs;
      optimizer.param_groups()[0].options().set_lr(kLearningRate * (1 - share_done));
      optimizer.zero_grad();
      const Tensor loss = model.loss(images.index_select(0, batch), labels.index_select(0, batch));
      loss.backward();
      optimizer.step();
      progress.advance(batch.size(0), loss.item<double>(), gradient_norm);
    }
  }
  std::printf("test accuracy: %.2f%%\n", model.percent_correct(test_data));
  std::printf("segments: %d interpreted, %d left to the native compiler\n", back_end->segments_taken.load(),
              back_end->segments_left.load());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(terminal::parse_arguments("back_end", argc, argv, {}));
  } catch (const astern::Error& error) {
    std::fprintf(stderr, "back_end: %s\n", error.what());
    return 1;
  }
}
