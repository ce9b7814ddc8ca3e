// Measures how many more samples a second `gpt` trains on with several one-thread ranks than with one. Each rank has a
// whole batch. Run it under mpirun; it fails if the gain is below 0.85 for each rank, which is 1.7 for two.
//
// Three arrangements take turns: rank 0 alone while the others sleep; all ranks, exchanging nothing, which is the most
// that the machine allows; and all ranks with their gradients averaged.
#include <astern/distributed.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "bench/workloads/workloads.h"

namespace {

namespace dist = astern::distributed;
using astern::Tensor;
using Seconds = std::chrono::duration<double>;

constexpr int kRounds = 21, kSteps = 5;
constexpr double kTargetForEachRank = 0.85;

class Trainer {
 public:
  Trainer(const std::string& mode, bool averages) : workload_(workloads::named("gpt").make({})) {
    for (const Tensor& parameter : workload_->parameters()) {
      module_.register_parameter(std::to_string(module_.parameters().size()), parameter);
    }
    if (averages) replica_.emplace(&module_);
    step_ = [this] { return workload_->step(); };
    if (mode == "compiled step") step_ = astern::compile([this] { return workload_->step(); }, {.strict = true});
    if (mode == "compiled backward") {
      step_ = [this] {
        const astern::CompiledAutograd compiled({.strict = true});
        return workload_->step();
      };
    }
    time();
  }

  Seconds time() const {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kSteps; ++i) step_();
    return std::chrono::steady_clock::now() - start;
  }

  // That of the slowest rank.
  Seconds time_together() const {
    dist::barrier();
    const Tensor seconds = astern::scalar_tensor(time().count(), astern::kFloat64);
    dist::all_reduce(seconds, dist::ReduceOp::kMax);
    return Seconds(seconds.item<double>());
  }

 private:
  std::unique_ptr<workloads::Workload> workload_;
  astern::nn::Module module_;
  std::optional<astern::nn::parallel::DistributedDataParallel<astern::nn::Module*>> replica_;
  std::function<Tensor()> step_;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Only rank 0's answer counts.
bool meets_target(const std::string& mode) {
  const Trainer apart(mode, false), joined(mode, true);
  const int ranks = dist::get_world_size();
  std::vector<double> milliseconds, ceilings, gains;
  for (int round = 0; round < kRounds; ++round) {
    const Seconds unjoined = apart.time_together(), together = joined.time_together();
    if (dist::get_rank() != 0) {
      std::this_thread::sleep_for(unjoined * 1.2);
      continue;
    }
    const Seconds alone = apart.time();
    milliseconds.push_back(alone.count() * 1000 / kSteps);
    ceilings.push_back(ranks * (alone / unjoined));
    gains.push_back(ranks * (alone / together));
  }
  if (dist::get_rank() != 0) return true;
  std::printf(
      "%-17s  one rank %.1f ms a step; %d ranks %.2fx the samples a second (target %.2fx; %.2fx exchanging nothing)\n",
      mode.c_str(), median(milliseconds), ranks, median(gains), kTargetForEachRank * ranks, median(ceilings));
  return median(gains) >= kTargetForEachRank * ranks;
}

}  // namespace

int main() try {
  dist::init_process_group();
  astern::set_num_threads(1);
  bool passes = true;
  for (const char* mode : {"eager", "compiled backward", "compiled step"}) passes &= meets_target(mode);
  dist::destroy_process_group();
  return passes ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "parallel: %s\n", error.what());
  return 1;
}
