// The model of the two Fashion-MNIST examples, for one process and for several.
#pragma once

#include <astern/astern.h>

// 60,000 images leave a last batch of 96: a second shape, and so a second compiled program.
constexpr int64_t kBatchSize = 128;
constexpr double kLearningRate = 2e-3;

struct Classifier : astern::nn::Module {
  using Linear = astern::nn::Linear;
  using Tensor = astern::Tensor;

  Tensor forward(const Tensor& images) { return fc3(fc2(fc1(images.flatten(1) - 0.3).relu()).relu()); }
  Tensor loss(const Tensor& images, const Tensor& labels) {
    return astern::nn::functional::cross_entropy(forward(images), labels);
  }

  double percent_correct(const astern::data::datasets::MNIST& data) {
    const astern::NoGradGuard no_grad;
    const astern::Device device = fc1->weight.device();
    const Tensor correct = forward(data.images().to(device)).argmax(1) == data.targets().to(device);
    return 100 * correct.to(astern::kFloat64).mean().item<double>();
  }

  Linear fc1 = register_module("fc1", Linear(28 * 28, 256));
  Linear fc2 = register_module("fc2", Linear(256, 128));
  Linear fc3 = register_module("fc3", Linear(128, 10));
};
