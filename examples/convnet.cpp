// Trains a small convolutional net on Fashion-MNIST.
#include <astern/astern.h>

#include <cstdio>
#include <vector>

#include "terminal.h"

namespace {

namespace nn = astern::nn;
using astern::Tensor;
using astern::data::datasets::MNIST;

constexpr int64_t kBatchSize = 64;
constexpr double kLearningRate = 2e-3;

nn::Sequential make_model() {
  const auto convolution = [](int64_t inputs, int64_t outputs) {
    return nn::Conv2d(nn::Conv2dOptions(inputs, outputs, 3).padding(1));
  };
  return nn::Sequential(convolution(1, 16), nn::ReLU(), nn::MaxPool2d(2),   // To [16, 14, 14].
                        convolution(16, 32), nn::ReLU(), nn::MaxPool2d(2),  // To [32, 7, 7].
                        nn::Flatten(), nn::Linear(32 * 7 * 7, 128), nn::ReLU(), nn::Linear(128, 10));
}

// The pixels come to have a mean near 0 and a deviation near 1.
Tensor scores(nn::Sequential& model, const Tensor& images) { return model->forward((images - 0.29) / 0.35); }

void train(nn::Sequential& model, const MNIST& data, int epochs) {
  astern::optim::Adam optimizer(model->parameters(), kLearningRate);
  const int64_t count = data.targets().size(0);
  for (int epoch = 0; epoch < epochs; ++epoch) {
    terminal::EpochProgress progress(epoch + 1, epochs, count);
    for (const Tensor& batch : astern::randperm(count).split(kBatchSize)) {
      optimizer.param_groups()[0].options().set_lr(kLearningRate * (1 - (epoch + progress.fraction()) / epochs));
      optimizer.zero_grad();
      const Tensor loss = nn::functional::cross_entropy(scores(model, data.images().index_select(0, batch)),
                                                        data.targets().index_select(0, batch));
      loss.backward();
      optimizer.step();
      progress.advance(batch.size(0), loss.item<double>());
    }
  }
}

// A batch at a time, since the feature maps of all the images would take a gigabyte.
double percent_correct(nn::Sequential& model, const MNIST& data) {
  const astern::NoGradGuard no_grad;
  std::vector<Tensor> guesses;
  for (const Tensor& images : data.images().split(kBatchSize)) guesses.push_back(scores(model, images).argmax(1));
  return 100 * (astern::cat(guesses) == data.targets()).to(astern::kFloat64).mean().item<double>();
}

void run(const terminal::Settings& settings) {
  const MNIST training_data(settings.data), test_data(settings.data, MNIST::Mode::kTest);
  astern::manual_seed(0);
  nn::Sequential model = make_model();
  if (settings.eager) {
    const astern::EagerAutograd eager;
    train(model, training_data, settings.epochs);
  } else {
    const astern::CompiledAutograd compiled;
    train(model, training_data, settings.epochs);
  }
  std::printf("test accuracy: %.2f%%\n", percent_correct(model, test_data));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(terminal::parse_arguments("convnet", argc, argv));
  } catch (const astern::Error& error) {
    std::fprintf(stderr, "convnet: %s\n", error.what());
    return 1;
  }
}
