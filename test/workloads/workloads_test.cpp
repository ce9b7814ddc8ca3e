#include "test/workloads/workloads.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "test/support/catch.h"

namespace astern::workloads {
namespace {

// The losses on which PyTorch and JAX agree.
struct Reference {
  const char* name;
  std::function<std::unique_ptr<Workload>()> make;
  double first_loss;
  double tenth_loss;
  double tolerance = 1e-4;
};

std::vector<Reference> references() {
  return {
      {"policy", policy, 0.3142324, 0.2981737},
      {"mlp", mlp, 2.3060341, 2.2953448},
      {"lstm", lstm, 2.2953706, 2.2832086},
      {"gpt", gpt, 5.6161718, 5.5098104},
      {"physics", physics, 40775.59, 35365.09, 1e-4 * 35365.09},
      {"cnn", cnn, 2.3218279, 2.1758564},
      {"ordinary hooks", [] { return hooks(HookStyle::kOrdinary); }, 0.6872319, 0.6852577},
      {"traced hooks", [] { return hooks(HookStyle::kTraced); }, 0.6872319, 0.6852577},
  };
}

void check_ten_steps(const Reference& reference, bool compiles_step = false) {
  INFO(reference.name);
  const std::unique_ptr<Workload> workload = reference.make();
  std::vector<double> losses(10);
  std::function<Tensor()> step = [&] { return workload->step(); };
  if (compiles_step) step = compile(step, {.strict = true});
  std::ranges::generate(losses, [&] { return step().item<double>(); });
  CAPTURE(losses);
  CHECK(std::abs(losses.front() - reference.first_loss) <= reference.tolerance);
  CHECK(std::abs(losses.back() - reference.tenth_loss) <= reference.tolerance);
}

TEST_CASE("each workload trains eagerly to the losses of other frameworks") {
  const EagerAutograd eager;
  for (const Reference& reference : references()) check_ten_steps(reference);
}

TEST_CASE("each workload does so with compiled backward, and misses once") {
  const CompiledAutograd compiled({.strict = true});
  for (const Reference& reference : references()) {
    cache::clear();
    check_ten_steps(reference);
    CHECK(cache::stats().misses == 1);
    CHECK(cache::stats().hits == 9);
  }
}

TEST_CASE("each workload does so as a compiled step, and misses once") {
  for (const Reference& reference : references()) {
    cache::clear();
    check_ten_steps(reference, /*compiles_step=*/true);
    CHECK(cache::stats().misses == 1);
    CHECK(cache::stats().hits == 9);
  }
}

TEST_CASE("physics as a compiled function holds at most a third of what eager saves") {
  const std::unique_ptr<Workload> workload = physics();
  const auto held_and_gradient = [&](const std::function<Tensor()>& forward) {
    const int64_t before = memory::stats().live_bytes;
    const Tensor loss = forward();
    const int64_t held = memory::stats().live_bytes - before;
    return std::pair(held, cat(autograd::grad({loss}, workload->parameters())));
  };
  const auto forward = [&] { return workload->forward(); };
  const auto [eager, expected] = held_and_gradient(forward);
  const auto [compiled, gradient] = held_and_gradient(compile(forward, {.strict = true}));
  CAPTURE(eager, compiled);
  CHECK(compiled <= eager / 3);
  CHECK(allclose(gradient, expected, 1e-4, 1e-5));
}

TEST_CASE("traced hooks leave no call in the program, and one cache entry after a thousand steps") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  const std::unique_ptr<Workload> workload = hooks(HookStyle::kTraced);
  for (int step = 0; step < 1000; ++step) workload->step();
  CHECK(last_program()->num_hook_calls() == 0);
  CHECK(cache::stats().entries == 1);
  CHECK(cache::stats().misses == 1);
}

TEST_CASE("ordinary hooks are all called by one program") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  hooks(HookStyle::kOrdinary)->step();
  CHECK(last_program()->num_hook_calls() == 192);
  CHECK(cache::stats().entries == 1);
}

}  // namespace
}  // namespace astern::workloads
