// Random programs must look the same to their user whether backward, or a function of theirs, is eager or compiled.
//
// RANDOM_PROGRAMS_COUNT and RANDOM_PROGRAMS_FIRST set the seeds. [reference], [native] and [example] choose a back end:
//
//   RANDOM_PROGRAMS_COUNT=50000 build/test/random_programs_test '[reference]'
//
// With `--device cuda` they run there. Those with odd seeds use the CPU too, and the others must equal the CPU's.
#include <algorithm>

#include "examples/interpreter.h"
#include "test/support/autograd.h"
#include "test/support/device.h"
#include "test/tracing/random_statements.h"
#include "test/tracing/random_transcript.h"

namespace astern::test {
namespace {

constexpr int kTwins = 3;

Structure structure_of(uint64_t seed, std::optional<Choice> twist = {}) {
  return {seed, twist, chosen_device(), !chosen_device().is_cpu() && seed % 2 == 1};
}

// Messages name any device but the CPU.
Transcript without_devices(Transcript transcript) {
  for (Observation& observation : transcript.observations) {
    for (size_t at; (at = observation.text.find(" on cuda:0")) != std::string::npos;) observation.text.erase(at, 10);
  }
  return transcript;
}

// An index that is out of range, for one, makes the course of a program depend on its data.
bool take_the_same_course(const Transcript& a, const Transcript& b) {
  return std::ranges::equal(a.observations, b.observations, {}, &Observation::text, &Observation::text);
}

// Sees new variants of a segment too, which `cache::stats()` does not count as misses.
class CountingCompiler final : public Compiler {
 public:
  explicit CountingCompiler(std::shared_ptr<Compiler> inner) : inner_(std::move(inner)) {}
  std::shared_ptr<const Program> compile(const Graph& graph) override { return ++count, inner_->compile(graph); }

  int64_t count = 0;

 private:
  std::shared_ptr<Compiler> inner_;
};

class Campaign {
 public:
  explicit Campaign(std::shared_ptr<Compiler> compiler)
      : compiler_(std::make_shared<CountingCompiler>(std::move(compiler))) {
    set_log_sink([this](LogLevel, std::string_view, std::string_view line) { warnings_.append(line).append("\n"); });
  }
  Campaign(const Campaign&) = delete;
  Campaign& operator=(const Campaign&) = delete;
  ~Campaign() { set_log_sink(nullptr); }

  void run(uint64_t default_count) {
    const auto [first, count] = chosen_seeds(default_count);
    cache::clear();
    for (uint64_t seed = first; seed < first + count; ++seed) {
      // The other half of each thousand meets the programs of the seeds before it.
      if (seed % 1000 < 100 || seed % 1000 >= 600) cache::clear();
      try_program(seed);
    }
    fmt::print("{} programs and {} twins: {} compiled passes, {} threw, {} hits, {} misses, {} fall-backs\n", count,
               count * kTwins, passes_, failed_passes_, total_.hits, total_.misses, total_.fallbacks);
    CHECK(total_.hits > 0);
  }

 private:
  void try_program(uint64_t seed) {
    const Transcript cold = compare(structure_of(seed), 0, "cold");
    const int64_t compiled_before = compiler_->count;
    const Transcript warm = compare(structure_of(seed), 1, "warm");
    // Only a trace that ends in an error is not cached.
    if (take_the_same_course(cold, warm) && compiler_->count - compiled_before > warm.failed_passes) {
      FAIL_CHECK(fmt::format("seed {} compiled again for new data: {}\n{}", seed, cache::last_miss(), warm.listing));
    }
    for (uint64_t twin = 0; twin < kTwins; ++twin) {
      compare(structure_of(seed, warm.details[scramble(seed * kTwins + twin) % warm.details.size()]), 2, "twin");
    }
  }

  // Returns what eager did.
  Transcript compare(const Structure& structure, uint64_t data_seed, std::string_view which) {
    INFO("seed " << structure.seed << ", " << which);
    const EagerAutograd by_default;
    Transcript eager = run_random_program(structure, data_seed);
    if (!structure.device.is_cpu() && !structure.spans_devices) {
      const Transcript on_cpu = run_random_program({structure.seed, structure.twist}, data_seed);
      CHECK(first_difference(on_cpu, without_devices(eager)) == "");
    }

    warnings_.clear();
    const cache::Stats before = cache::stats();
    const CompiledAutograd compiling(
        {.compiler = compiler_, .on_miss = OnMiss::kAlwaysCompile, .verify = structure.seed % 4 == 0});
    std::string trouble;
    try {
      trouble = first_difference(eager, run_random_program(structure, data_seed));
    } catch (const std::exception& error) {
      trouble = fmt::format("only compiled throws: {}", error.what());
    }
    const cache::Stats after = cache::stats();
    const bool may_fall_back = eager.may_fall_back || (eager.has_calls && eager.assigns_grads);
    if (trouble.empty() && after.fallbacks > before.fallbacks && !may_fall_back) trouble = "it fell back";
    if (!trouble.empty()) FAIL_CHECK(fmt::format("{}\n{}{}", trouble, eager.listing, warnings_));

    passes_ += eager.passes;
    failed_passes_ += eager.failed_passes;
    total_.hits += after.hits - before.hits;
    total_.misses += after.misses - before.misses;
    total_.fallbacks += after.fallbacks - before.fallbacks;
    return eager;
  }

  std::shared_ptr<CountingCompiler> compiler_;
  std::string warnings_;
  int64_t passes_ = 0, failed_passes_ = 0;
  cache::Stats total_;
};

// Each seed gives a program that has a compiled function in its middle, and a program that is one as a whole.
void try_functions(const std::shared_ptr<Compiler>& compiler, uint64_t default_count) {
  const auto [first, count] = chosen_seeds(default_count);
  const LogCapture log;
  cache::clear();
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const CompileOptions options{.compiler = compiler, .verify = seed % 3 == 0, .frozen = seed % 4 < 2};
    const auto with_function = [&] { return run_random_function(structure_of(seed), 0, options); };
    const auto as_function = compile([&] { return run_random_program(structure_of(seed), 0); }, {.compiler = compiler});
    for (const std::function<Transcript()>& run :
         {std::function(with_function), std::function<Transcript()>(as_function)}) {
      const Transcript eager = [&] {
        const EagerAutograd plainly;
        return run();
      }();
      std::optional<CompiledAutograd> guard;
      if (seed % 2 == 0) guard.emplace(CompileOptions{.compiler = compiler, .on_miss = OnMiss::kAlwaysCompile});
      const std::string trouble = first_difference(eager, run());
      if (!trouble.empty()) FAIL_CHECK(fmt::format("seed {}\n{}\n{}", seed, trouble, eager.listing));
    }
  }
  CHECK(cache::stats().hits > 0);
}

TEST_CASE("random functions behave alike plain and compiled on the reference back end", "[functions][reference]") {
  try_functions(reference_compiler(), 400);
}

TEST_CASE("random functions behave alike plain and compiled natively", "[functions][native]") {
  try_functions(native_compiler(), chosen_device().is_cpu() ? 30 : 6);
}

TEST_CASE("random programs behave alike eager and compiled on the reference back end", "[reference]") {
  Campaign(reference_compiler()).run(300);
}

TEST_CASE("random programs behave alike eager and compiled natively", "[native]") {
  Campaign(native_compiler()).run(20);
}

TEST_CASE("random programs and functions behave alike on the example of a user's back end", "[example]") {
  const auto back_end = std::make_shared<interpreter::BackEnd>();
  Campaign(back_end).run(40);
  try_functions(back_end, 60);
  fmt::print("{} segments interpreted, {} native\n", back_end->segments_taken.load(), back_end->segments_left.load());
  CHECK(back_end->segments_taken > back_end->segments_left);
}

}  // namespace
}  // namespace astern::test
