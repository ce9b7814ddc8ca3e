// Measures what the caches cost: first steps, hits and misses. Fails if a figure is beyond its target.
#include <astern/astern.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "bench/workloads/workloads.h"
#include "cache/programs.h"
#include "core/scoped_value.h"
#include "core/stopwatch.h"
#include "engine/pass.h"
#include "engine/thread_state.h"
#include "tracing/settings.h"
#include "tracing/walk.h"

namespace {

using astern::Stopwatch;
using astern::Tensor;

constexpr int kRounds = 5;
bool meets_targets = true;

const char* verdict(bool is_met) {
  meets_targets &= is_met;
  return is_met ? "" : "  <- beyond the target";
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// First steps

struct FirstStep {
  double milliseconds = 0, steady = 0;
  double kernels_compiled = 0;
};

// In a process of its own.
void print_first_step(const workloads::Entry& entry) {
  const std::unique_ptr<workloads::Workload> workload = entry.make({});
  const auto step = astern::compile([&] { return workload->step(); }, {.strict = true});
  astern::cache::clear();
  std::vector<double> times(10);
  for (double& time : times) {
    const Stopwatch watch;
    step();
    time = watch.milliseconds();
  }
  fmt::print("{} {} {}\n", times[0], median(times), astern::cache::stats().kernels_compiled);
}

FirstStep run_first_step(const workloads::Entry& entry) {
  FILE* output = popen(fmt::format("/proc/{}/exe {}", getpid(), entry.name).c_str(), "r");
  FirstStep step;
  const bool has_run = output != nullptr && std::fscanf(output, "%lf %lf %lf", &step.milliseconds, &step.steady,
                                                        &step.kernels_compiled) == 3;
  if (output == nullptr || pclose(output) != 0 || !has_run) throw std::runtime_error("a first step has failed");
  return step;
}

void measure_first_steps() {
  const std::string folder = std::filesystem::temp_directory_path() / fmt::format("astern-bench-{}", getpid());
  setenv("ASTERN_CACHE_DIR", folder.c_str(), /*replace=*/1);
  fmt::print("first compiled step, ms cold (target 1000)   kernels   warm over steady (target 100)   kernels\n");
  for (const workloads::Entry& entry : workloads::all()) {
    std::vector<double> colds, warms;
    FirstStep cold, warm;
    for (int round = 0; round < kRounds; ++round) {
      cold = run_first_step(entry);
      warm = run_first_step(entry);
      std::filesystem::remove_all(folder);
      colds.push_back(cold.milliseconds);
      warms.push_back(warm.milliseconds - warm.steady);
    }
    fmt::print("{:24} {:19.0f} {:9} {:31.1f} {:9}{}\n", entry.name, median(colds), cold.kernels_compiled, median(warms),
               warm.kernels_compiled,
               verdict(median(colds) <= 1000 && median(warms) <= 100 && warm.kernels_compiled == 0));
  }
  setenv("ASTERN_CACHE_DIR", "", /*replace=*/1);
}

// Hits and misses

// A recurrent net, whose backward has this many nodes, give or take a few.
Tensor loss_with(int64_t nodes) {
  const Tensor weight = astern::eye(8).requires_grad_(), bias = astern::zeros({8}).requires_grad_();
  Tensor state = astern::ones({4, 8});
  for (int64_t made = 0; made < nodes; made += 4) state = (state.mm(weight) + bias).tanh() * 0.5;
  return state.sum();
}

// Does what compiled backward does to find its program, and then drops the pass.
class Finder final : public astern::engine::PassRunner {
 public:
  void run(astern::engine::Pass& pass) override {
    const Stopwatch watch;
    {
      const astern::cache::Signature modes = astern::tracing::settings(compiler_);
      astern::tracing::Walk walk(pass.plan, modes);
      walk.take(pass.progress, astern::tracing::Walk::kToTheEnd);
      if (!astern::cache::programs().find(walk.key())) throw std::runtime_error("a look-up has missed");
    }
    nanoseconds_a_node.push_back(watch.milliseconds() * 1e6 / static_cast<double>(pass.plan.tasks().size()));
  }

  std::vector<double> nanoseconds_a_node;

 private:
  int64_t compiler_ = astern::tracing::number_of(astern::native_compiler());
};

double nanoseconds_of_hit(int64_t nodes) {
  const auto finder = std::make_shared<Finder>();
  const astern::ScopedValue runner(astern::engine::thread_state().runner, finder);
  for (int64_t round = 0; round < std::max<int64_t>(kRounds, 100'000 / nodes); ++round) loss_with(nodes).backward();
  return median(finder->nanoseconds_a_node);
}

double milliseconds_of_miss(int64_t nodes) {
  std::vector<double> times(kRounds);
  for (double& time : times) {
    const Tensor loss = loss_with(nodes);
    astern::cache::clear();
    const Stopwatch watch;
    loss.backward();
    time = watch.milliseconds();
  }
  return median(times);
}

void measure_hits_and_misses() {
  const astern::CompiledAutograd compiled({.strict = true});
  fmt::print("\n  nodes   hit, ns a node (target)   miss, ms   over a tenth as many (target 20)\n");
  double before = 0;
  for (const auto& [nodes, target] : {std::pair(100, 200), {1000, 1000}, {10'000, 1000}, {100'000, 1000}}) {
    const double miss = milliseconds_of_miss(nodes), hit = nanoseconds_of_hit(nodes);
    const double growth = before > 0 ? miss / before : 0;
    fmt::print("{:7} {:18.0f} {:>6} {:10.1f} {:>34}{}\n", nodes, hit, fmt::format("({})", target), miss,
               growth > 0 ? fmt::format("{:.1f}", growth) : "", verdict(hit <= target && growth <= 20));
    before = miss;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    print_first_step(workloads::named(argv[1]));
    return 0;
  }
  measure_first_steps();
  measure_hits_and_misses();
  return meets_targets ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cache: %s\n", error.what());
  return 1;
}
