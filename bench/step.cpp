// One contender in one workload or model, against astern or LibTorch. compare.py starts it, and talks to it in lines:
//
//   step MODE WORKLOAD BATCH_FACTOR [DEVICE]   prints the first step's time and the losses, as JSON
//   step MODE MODEL [SIZE=VALUE...]            the same
//   SECONDS                                    trains for that long, and prints the times of a step and its backward
//   trace THREADS PATH                         writes a Chrome trace of one of astern's steps on that many threads
//
// MODE is eager, or with astern also backward, step or frozen. The line `profile` prints astern's table of kernels.
// DEVICE is cpu or cuda. A GPU that is not a real card gives losses, but no times. `step card` names the real one.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "bench/card.h"
#include "bench/models/models.h"
#include "bench/workloads/workloads.h"

namespace {

using workloads::Tensor;

// A training loop queues work ahead of the GPU, and seldom waits for it. So a GPU's steps are timed in bursts, from an
// idle card to an idle card: the slower of host and card sets the time. peers/timing.py does the same.
constexpr int kStepsInBurst = 20;

constexpr char kNoCard[] = "there is no real GPU to time: nvidia-smi lists no card that the loaded CUDA driver has";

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
  Contender(const std::string& mode, const workloads::Entry& entry, const workloads::Sizes& sizes)
      : is_on_gpu_(sizes.device.is_cuda()),
        is_emulated_(is_on_gpu_ && !bench::real_card()),
        workload_(entry.make(sizes)) {
    enter(mode, [this] { return workload_->step(); }, /*is_strict=*/true);
  }

  // A model may read values, or record a graph in backward.
  Contender(const std::string& mode, const models::Step& step) {
    step_ = [this, step] {
      Tensor loss = step();
      backward_seconds_ = std::exchange(models::backward_seconds, 0);
      return loss;
    };
    enter(mode, step, /*is_strict=*/false);
  }

  void warm_up() {
    if (is_on_gpu_) torch::cuda::synchronize();
    const double start = seconds_now();
    const auto first_loss = step_().item<double>();
    const double first_step = seconds_now() - start;
    for (int i = 2; i < 10; ++i) step_();
    const auto tenth_loss = step_().item<double>();
    std::printf("{\"loss_1\": %.9g, \"loss_10\": %.9g", first_loss, tenth_loss);
    if (!is_emulated_) std::printf(", \"first_step_s\": %g", first_step);
#ifdef WORKLOADS_USE_ASTERN
    astern::memory::reset_peak();
    step_();
    std::printf(", \"tensor_mib\": %g", static_cast<double>(astern::memory::stats().peak_bytes) / (1 << 20));
#endif
    std::printf("}\n");
  }

  void run_round(double seconds) {
    if (is_emulated_) throw std::runtime_error(kNoCard);
    std::vector<double> steps, backwards;
    for (const double end = seconds_now() + seconds; steps.size() < 3 || seconds_now() < end;) {
      steps.push_back(is_on_gpu_ ? time_burst() : time_step());
      backwards.push_back(backward_seconds_);
    }
    if (!std::isfinite(step_().item<double>())) throw std::runtime_error("the loss is no longer finite");
    std::printf("{\"step_us\": %g", quiet(steps));
    // On a GPU, backward returns before its work is done.
    if (backward_seconds_ > 0 && !is_on_gpu_) std::printf(", \"backward_us\": %g", quiet(backwards));
    std::printf("}\n");
  }

  void profile() {
    if (is_emulated_) throw std::runtime_error(kNoCard);
#ifdef WORKLOADS_USE_ASTERN
    const astern::Profiler profiler;
    for (const double end = seconds_now() + 1; seconds_now() < end;) step_();
    std::printf("%s", profiler.table().c_str());
#endif
  }

  void trace([[maybe_unused]] const std::string& request) {
#ifdef WORKLOADS_USE_ASTERN
    size_t end = 0;
    astern::set_num_threads(std::stoi(request, &end));
    step_();
    const astern::Profiler profiler;
    step_();
    profiler.write_chrome_trace(request.substr(end + 1));
#endif
    std::printf("{}\n");
  }

 private:
  void enter(const std::string& mode, [[maybe_unused]] const models::Step& whole_step,
             [[maybe_unused]] bool is_strict) {
#ifdef WORKLOADS_USE_ASTERN
    if (mode == "backward") compiled_.emplace(astern::CompileOptions{.strict = is_strict});
    if (mode == "step" || mode == "frozen")
      step_ = astern::compile(whole_step, {.strict = is_strict, .frozen = mode == "frozen"});
    if (mode == "backward" || mode == "step" || mode == "frozen") return;
#endif
    if (mode != "eager") throw std::invalid_argument("no mode is named " + mode);
  }

  double time_step() {
    const double start = seconds_now();
    step_();
    return seconds_now() - start;
  }

  double time_burst() {
    torch::cuda::synchronize();
    const double start = seconds_now();
    for (int i = 0; i < kStepsInBurst; ++i) step_();
    torch::cuda::synchronize();
    return (seconds_now() - start) / kStepsInBurst;
  }

  Tensor step_in_parts() {
    const Tensor loss = workload_->forward();
    const double start = seconds_now();
    loss.backward();
    backward_seconds_ = seconds_now() - start;
    workload_->update();
    return loss.detach();
  }

  bool is_on_gpu_ = false, is_emulated_ = false;
  std::unique_ptr<workloads::Workload> workload_;
  std::function<Tensor()> step_ = [this] { return step_in_parts(); };
  double backward_seconds_ = 0;
#ifdef WORKLOADS_USE_ASTERN
  std::optional<astern::CompiledAutograd> compiled_;
#endif
};

void serve(Contender&& contender) {
  contender.warm_up();
  for (std::string line; std::fflush(stdout) == 0 && std::getline(std::cin, line);) {
    if (line == "profile") {
      contender.profile();
    } else if (line.starts_with("trace ")) {
      contender.trace(line.substr(line.find(' ')));
    } else {
      contender.run_round(std::stod(line));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2 && std::string(argv[1]) == "card") {
    const std::optional<std::string> card = bench::real_card();
    if (!card) throw std::runtime_error(kNoCard);
    std::puts(card->c_str());
    return 0;
  }
  if (const models::Maker make = argc > 2 ? models::find(argv[2]) : nullptr) {
    models::Sizes sizes;
    for (int i = 3; i < argc; ++i) sizes.set(argv[i]);
    models::uses_bfloat16 = sizes("bf16", 0) != 0;
    const models::Step step = make(sizes);
    sizes.check_all_used();
    serve({argv[1], step});
    return 0;
  }
  const std::string device = argc == 5 ? argv[4] : "cpu";
  if (argc < 4 || argc > 5 || (device != "cpu" && device != "cuda")) {
    throw std::invalid_argument(
        "usage: step MODE WORKLOAD BATCH_FACTOR [cpu|cuda], step MODE MODEL [SIZE=VALUE...], or step card");
  }
  serve({argv[1], workloads::named(argv[2]), {.batch = std::stod(argv[3]), .device = torch::Device(device)}});
} catch (const std::exception& error) {
  std::fprintf(stderr, "step: %s\n", error.what());
  return 1;
}
