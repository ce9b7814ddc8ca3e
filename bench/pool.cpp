// Whether freed memory goes back to the system, and whether steady loops stay free of page faults. Each case runs in a
// process of its own. Fails if any misses its target.
#include <astern/astern.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "resident.h"

namespace {

using astern::Tensor;
namespace nn = astern::nn;

constexpr int64_t kKiB = 1 << 10, kMiB = 1 << 20, kGiB = 1 << 30;

// The first two are LibTorch's figures for the same work.
constexpr double kMostResident = 153, kMostGrowth = 826;
constexpr double kMostFaultsInARound = 1;

rusage usage() {
  rusage result{};
  getrusage(RUSAGE_SELF, &result);
  return result;
}

Tensor tensor_of(int64_t bytes) { return astern::ones({bytes / 4}); }

class Training {
 public:
  Training(int64_t width, int layers) : width_(width) {
    for (int i = 0; i < layers; ++i) {
      model_->push_back(nn::Linear(width, width));
      model_->push_back(nn::Tanh());
    }
    optimizer_.add_param_group(model_->parameters());
  }

  void train(int64_t batch, int steps = 1) {
    for (int step = 0; step < steps; ++step) {
      optimizer_.zero_grad();
      loss(batch).backward();
      optimizer_.step();
    }
  }

  void evaluate(int64_t batch) {
    const astern::NoGradGuard no_grad;
    loss(batch);
  }

 private:
  Tensor loss(int64_t batch) { return model_->forward(astern::ones({batch, width_})).square().mean(); }

  int64_t width_;
  nn::Sequential model_;
  astern::optim::Adam optimizer_{std::vector<astern::optim::OptimizerParamGroup>()};
};

// The tensors are made and freed `rounds` times. From the second on, the pool takes them for a loop's, and keeps them.
double resident_after_freeing(int64_t each, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    std::vector<Tensor> tensors;
    for (int64_t total = 0; total < kGiB; total += each) tensors.push_back(tensor_of(each));
    std::ranges::shuffle(tensors, std::mt19937(0));  // So that whatever is kept lies scattered.
  }
  Training(64, 2).train(32, 500);
  return bench::resident_mebibytes();
}

double peak_of_growing(int64_t piece) {
  Tensor whole = astern::cat({tensor_of(4), tensor_of(4)});
  const double before = bench::resident_mebibytes();
  while (whole.numel() * 4 + piece < 398 * kMiB) whole = astern::cat({whole, tensor_of(piece)});
  return static_cast<double>(usage().ru_maxrss) / kKiB - before;
}

double faults_in_a_round(int64_t width, int layers, const std::function<void(Training&)>& round) {
  constexpr int kRoundsToLearn = 4, kRounds = 10;
  Training training(width, layers);
  for (int i = 0; i < kRoundsToLearn; ++i) round(training);
  const int64_t before = usage().ru_minflt;
  for (int i = 0; i < kRounds; ++i) round(training);
  return static_cast<double>(usage().ru_minflt - before) / kRounds;
}

bool meets(const std::string& name, const char* unit, double most, const std::function<double()>& measure) {
  std::fflush(stdout);
  if (fork() == 0) {
    const double value = measure();
    std::printf("%-60s %7.1f %s (target at most %.0f)\n", name.c_str(), value, unit, most);
    std::exit(value <= most ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  return status == 0;
}

std::string in_bytes(int64_t bytes) { return std::to_string(bytes) + " bytes"; }

}  // namespace

int main() {
  bool passes = true;
  for (const int64_t each : {kKiB / 2, 4 * kKiB, 64 * kKiB, 256 * kKiB, 16 * kMiB, kGiB}) {
    passes &= meets("1 GiB freed, " + in_bytes(each) + " each; a small net trains", "MiB resident", kMostResident,
                    [&] { return resident_after_freeing(each, 1); });
  }
  passes &= meets("1 GiB reused and then freed; a small net trains", "MiB resident", kMostResident,
                  [] { return resident_after_freeing(kMiB, 3); });
  for (const int64_t piece : {kMiB, 4 * kMiB}) {
    passes &= meets("a tensor grows to 397 MiB by cat, " + in_bytes(piece) + " at a time", "MiB more at the peak",
                    kMostGrowth, [&] { return peak_of_growing(piece); });
  }

  const auto is_steady = [&](const char* name, int64_t width, int layers, const std::function<void(Training&)>& round) {
    passes &= meets(name, "page faults a round", kMostFaultsInARound,
                    [&] { return faults_in_a_round(width, layers, round); });
  };
  is_steady("a step with a high peak", 32, 8, [](Training& net) { net.train(200'000); });
  is_steady("a brief peak in a long step", 32, 8, [](Training& net) {
    tensor_of(512 * kMiB);
    net.train(32, 500);
  });
  is_steady("four batch sizes by turns", 32, 8, [](Training& net) {
    for (const int64_t batch : {10'000, 30'000, 500, 20'000}) net.train(batch);
  });
  is_steady("training and evaluation by turns", 32, 8, [](Training& net) {
    net.train(2000, 50);
    net.evaluate(400'000);
  });
  return passes ? 0 : 1;
}
