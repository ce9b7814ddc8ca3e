// One contender in one workload, against astern or LibTorch. compare.py starts it, and talks to it in lines:
//
//   step MODE WORKLOAD BATCH_FACTOR   prints the first step's time and the losses, as JSON
//   SECONDS                           trains for that long, and prints the times of a step and of its backward
//
// MODE is eager, or with astern also backward or step. The line `profile` prints astern's table of kernels.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/workloads/workloads.h"

namespace {

using workloads::Tensor;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The tenth percentile, in microseconds: on a shared machine, noise only ever adds time.
double quiet(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 10] * 1e6;
}

class Contender {
 public:
  Contender(const std::string& mode, std::unique_ptr<workloads::Workload> workload) : workload_(std::move(workload)) {
#ifdef WORKLOADS_USE_ASTERN
    if (mode == "backward") compiled_.emplace(astern::CompileOptions{.strict = true});
    if (mode == "step") step_ = astern::compile([this] { return workload_->step(); }, {.strict = true});
    if (mode == "backward" || mode == "step") return;
#endif
    if (mode != "eager") throw std::invalid_argument("no mode is named " + mode);
  }

  void warm_up() {
    const double start = seconds_now();
    const auto first_loss = step_().item<double>();
    const double first_step = seconds_now() - start;
    for (int i = 2; i < 10; ++i) step_();
    const auto tenth_loss = step_().item<double>();
    std::printf("{\"first_step_s\": %g, \"loss_1\": %.9g, \"loss_10\": %.9g", first_step, first_loss, tenth_loss);
#ifdef WORKLOADS_USE_ASTERN
    astern::memory::reset_peak();
    step_();
    std::printf(", \"tensor_mib\": %g", static_cast<double>(astern::memory::stats().peak_bytes) / (1 << 20));
#endif
    std::printf("}\n");
  }

  void run_round(double seconds) {
    std::vector<double> steps, backwards;
    for (const double end = seconds_now() + seconds; steps.size() < 3 || seconds_now() < end;) {
      const double start = seconds_now();
      step_();
      steps.push_back(seconds_now() - start);
      backwards.push_back(backward_seconds_);
    }
    if (!std::isfinite(step_().item<double>())) throw std::runtime_error("the loss is no longer finite");
    std::printf("{\"step_us\": %g", quiet(steps));
    if (backward_seconds_ > 0) std::printf(", \"backward_us\": %g", quiet(backwards));
    std::printf("}\n");
  }

  void profile() {
#ifdef WORKLOADS_USE_ASTERN
    const astern::Profiler profiler;
    for (int i = 0; i < 100; ++i) step_();
    std::printf("%s", profiler.table().c_str());
#endif
  }

 private:
  Tensor step_in_parts() {
    const Tensor loss = workload_->forward();
    const double start = seconds_now();
    loss.backward();
    backward_seconds_ = seconds_now() - start;
    workload_->update();
    return loss.detach();
  }

  std::unique_ptr<workloads::Workload> workload_;
  std::function<Tensor()> step_ = [this] { return step_in_parts(); };
  double backward_seconds_ = 0;
#ifdef WORKLOADS_USE_ASTERN
  std::optional<astern::CompiledAutograd> compiled_;
#endif
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: step MODE WORKLOAD BATCH_FACTOR");
  Contender contender(argv[1], workloads::named(argv[2]).make({.batch = std::stod(argv[3])}));
  contender.warm_up();
  for (std::string line; std::fflush(stdout) == 0 && std::getline(std::cin, line);) {
    line == "profile" ? contender.profile() : contender.run_round(std::stod(line));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "step: %s\n", error.what());
  return 1;
}
