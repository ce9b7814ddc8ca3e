// Trains the classifier of fashion_mnist.cpp on several processes: `mpirun -n 2 fashion_mnist_mpi`. Look for four
// things: (1) joining the group, (2) the wrapper, (3) each rank's share of the data, and (4) saving and resuming.
#include <astern/distributed.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "classifier.h"
#include "terminal.h"

namespace {

namespace dist = astern::distributed;
using astern::Tensor;
using astern::data::datasets::MNIST;

struct Training {
  explicit Training(astern::Device device) { model.to(device); }

  void save(const std::string& file) const {
    astern::serialize::OutputArchive archive, weights, moments;
    archive.write("model", weights << model);
    archive.write("optimizer", moments << optimizer);
    archive.save_to(file);
  }
  void load(const std::string& file) {
    astern::serialize::InputArchive archive, weights, moments;
    archive.load_from(file);
    archive.read("model", weights);
    archive.read("optimizer", moments);
    weights >> model;
    moments >> optimizer;
  }

  Classifier model;
  astern::optim::Adam optimizer{model.parameters(), kLearningRate};
};

void train_epoch(Training& training, const Tensor& images, const Tensor& labels, int epoch, int epochs) {
  // (3) The shares are equal, so that all ranks take as many steps. Together they make batches of the usual size.
  const int64_t ranks = dist::get_world_size(), count = labels.size(0);
  astern::data::samplers::DistributedRandomSampler sampler(count, ranks, dist::get_rank());
  sampler.set_epoch(epoch);
  sampler.reset();

  const int64_t share = (count + ranks - 1) / ranks;
  terminal::EpochProgress progress(epoch + 1, epochs, share, /*is_shown=*/dist::get_rank() == 0);
  while (const auto indices = sampler.next(std::max<int64_t>(kBatchSize / ranks, 1))) {
    const Tensor batch = astern::tensor(std::vector<int64_t>(indices->begin(), indices->end())).to(images.device());
    training.optimizer.param_groups()[0].options().set_lr(kLearningRate * (1 - (epoch + progress.fraction()) / epochs));
    training.optimizer.zero_grad();
    const Tensor loss = training.model.loss(images.index_select(0, batch), labels.index_select(0, batch));
    loss.backward();
    training.optimizer.step();
    progress.advance(batch.size(0), loss.item<double>());
  }
}

std::string file_after(int epoch, const terminal::Settings& settings) {
  return settings.save + "/epoch-" + std::to_string(epoch) + ".safetensors";
}

// (4) Rank 0 saves, since all have the same. A file appears whole or not at all. Every rank loads it, for the
// optimiser's state. Returns how many epochs are done.
int resume(Training& training, const terminal::Settings& settings) {
  if (dist::get_rank() == 0) std::filesystem::create_directories(settings.save);
  int done = settings.epochs;
  while (done > 0 && !std::filesystem::is_regular_file(file_after(done, settings))) --done;
  const Tensor agreed = astern::tensor(done);
  dist::broadcast(agreed);
  done = agreed.item<int>();
  if (done == 0) return 0;
  training.load(file_after(done, settings));
  if (dist::get_rank() == 0) std::printf("resuming after epoch %d\n", done);
  return done;
}

void run(const terminal::Settings& settings) {
  dist::init_process_group();  // (1)
  astern::Device device(settings.device);
  if (device.is_cuda() && !device.has_index())
    device = astern::Device(astern::kCUDA, static_cast<astern::DeviceIndex>(dist::get_local_rank()));
  const MNIST training_data(settings.data), test_data(settings.data, MNIST::Mode::kTest);
  const Tensor images = training_data.images().to(device), labels = training_data.targets().to(device);
  astern::manual_seed(0);
  Training training(device);
  const int done = settings.save.empty() ? 0 : resume(training, settings);

  // (2) While this lives, backward() leaves the mean of all ranks' gradients.
  const astern::nn::parallel::DistributedDataParallel replica(&training.model);
  std::optional<astern::CompiledAutograd> compiled;
  if (!settings.eager) compiled.emplace();
  for (int epoch = done; epoch < settings.epochs; ++epoch) {
    train_epoch(training, images, labels, epoch, settings.epochs);
    if (!settings.save.empty() && dist::get_rank() == 0) training.save(file_after(epoch + 1, settings));
  }
  if (dist::get_rank() == 0) std::printf("test accuracy: %.2f%%\n", training.model.percent_correct(test_data));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(terminal::parse_arguments("fashion_mnist_mpi", argc, argv, {.device = true, .save = true}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fashion_mnist_mpi: %s\n", error.what());
    return 1;
  }
}
