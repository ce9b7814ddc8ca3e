#include "bench/workloads/workloads.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using workloads::Workload;

std::unique_ptr<Workload> make(std::string_view name) { return workloads::named(name).make({}); }

void check_ten_steps(const workloads::Entry& reference, bool compiles_step = false) {
  INFO(reference.name);
  const std::unique_ptr<Workload> workload = reference.make({});
  std::vector<double> losses(10);
  std::function<Tensor()> step = [&] { return workload->step(); };
  if (compiles_step) step = compile(step, {.strict = true, .frozen = true});
  std::ranges::generate(losses, [&] { return step().item<double>(); });
  CAPTURE(losses);
  const double tolerance = 1e-4 * (reference.tenth_loss > 10 ? reference.tenth_loss : 1);
  CHECK(std::abs(losses.front() - reference.first_loss) <= tolerance);
  CHECK(std::abs(losses.back() - reference.tenth_loss) <= tolerance);
}

TEST_CASE("each workload trains eagerly to the losses of other frameworks") {
  const EagerAutograd eager;
  for (const workloads::Entry& reference : workloads::all()) check_ten_steps(reference);
}

TEST_CASE("each workload does so with compiled backward, and misses once") {
  const CompiledAutograd compiled({.strict = true});
  for (const workloads::Entry& reference : workloads::all()) {
    cache::clear();
    check_ten_steps(reference);
    CHECK(cache::stats().misses == 1);
    CHECK(cache::stats().hits == 9);
  }
}

TEST_CASE("each workload does so as a compiled step, and misses once") {
  for (const workloads::Entry& reference : workloads::all()) {
    cache::clear();
    check_ten_steps(reference, /*compiles_step=*/true);
    CHECK(cache::stats().misses == 1);
    CHECK(cache::stats().hits == 9);
  }
}

TEST_CASE("a hundred sequence lengths need no new kernel after the eighth") {
  const bool compiles_step = GENERATE(false, true);
  const LogCapture log;
  const CompiledAutograd compiled({.strict = true});
  for (int64_t i = 0; i < 100; ++i) {
    const int64_t tokens = 29 + i * 37 % 100;
    const std::unique_ptr<Workload> workload = workloads::named("gpt").make({.tokens = tokens});
    const cache::Stats before = cache::stats();
    compiles_step ? compile([&] { return workload->step(); }, {.strict = true, .frozen = true})() : workload->step();
    const cache::Stats after = cache::stats();
    CAPTURE(compiles_step, i, tokens);
    if (i >= 8) CHECK(after.kernels_compiled + after.kernels_loaded == before.kernels_compiled + before.kernels_loaded);
  }
}

TEST_CASE("physics as a compiled function holds at most a third of what eager saves") {
  const std::unique_ptr<Workload> workload = make("physics");
  const auto held_and_gradient = [&](const std::function<Tensor()>& forward) {
    const int64_t before = memory::stats().live_bytes;
    const Tensor loss = forward();
    const int64_t held = memory::stats().live_bytes - before;
    return std::pair(held, cat(autograd::grad({loss}, workload->parameters())));
  };
  const auto forward = [&] { return workload->forward(); };
  const auto [eager, expected] = held_and_gradient(forward);
  const auto [compiled, gradient] = held_and_gradient(compile(forward, {.strict = true, .frozen = true}));
  CAPTURE(eager, compiled);
  CHECK(compiled <= eager / 3);
  CHECK(allclose(gradient, expected, 1e-4, 1e-5));
}

TEST_CASE("traced hooks leave no call in the program, and one cache entry after a thousand steps") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  const std::unique_ptr<Workload> workload = make("hooks");
  for (int step = 0; step < 1000; ++step) workload->step();
  CHECK(last_program()->num_hook_calls() == 0);
  CHECK(cache::stats().entries == 1);
  CHECK(cache::stats().misses == 1);
}

TEST_CASE("ordinary hooks are all called by one program") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  make("plain_hooks")->step();
  CHECK(last_program()->num_hook_calls() == 192);
  CHECK(cache::stats().entries == 1);
}

}  // namespace
}  // namespace astern::test
