#include "kernels/cpu/generation.h"

#include "cache/programs.h"
#include "cache/store.h"
#include "core/check.h"
#include "core/log.h"
#include "core/slow_work.h"
#include "core/stopwatch.h"
#include "kernels/cpu/parallel.h"

namespace astern::kernels::cpu {
namespace {

// Each linked kernel takes two of the 65,530 mappings that Linux allows a process by default, and LLVM aborts when they
// run out.
constexpr int64_t kMostLinked = 24'000;

void make_room_for(int64_t count) {
  while (LinkedCode::count() + count > kMostLinked) {
    if (!cache::programs().evict_one()) fail("cannot keep more than {} kernels at once", kMostLinked);
  }
}

void report(std::string_view verb, const Recipe& recipe, double milliseconds) {
  if (!logging::enabled(logging::Channel::kKernels)) return;
  logging::info(logging::Channel::kKernels, fmt::format("{} {} in {:.1f} ms", verb, recipe.description, milliseconds));
}

std::unique_ptr<const LinkedCode> load(const Recipe& recipe, const std::string& identity) {
  const Stopwatch watch;
  const std::optional<std::string> object = identity.empty() ? std::nullopt : cache::disk().load(identity + recipe.key);
  if (!object) return nullptr;
  std::unique_ptr<const LinkedCode> code;
  try {
    code = std::make_unique<const LinkedCode>(*object);
  } catch (const Error&) {
    return nullptr;
  }
  cache::count_loaded_kernel();
  report("loaded", recipe, watch.milliseconds());
  return code;
}

struct CompileJob {
  size_t recipe;
  std::string object = {};
  double milliseconds = 0;
};

}  // namespace

std::vector<std::unique_ptr<const LinkedCode>> generate(ArrayRef<Recipe> recipes, Target target, IfMissing if_missing) {
  std::vector<std::unique_ptr<const LinkedCode>> codes;
  if (recipes.empty()) return codes;
  make_room_for(std::ssize(recipes));
  const std::string identity = identity_of(target);
  std::vector<CompileJob> jobs;
  for (const Recipe& recipe : recipes) {
    if (!codes.emplace_back(load(recipe, identity))) jobs.push_back({codes.size() - 1});
  }
  if (if_missing == IfMissing::kGiveNull) return codes;
  parallel_for_in_order(std::ssize(jobs), usable_threads(), [&](int64_t i, int64_t /*share*/) {
    const Stopwatch watch;
    jobs[i].object = compile(recipes[jobs[i].recipe].emit, target);
    jobs[i].milliseconds = watch.milliseconds();
    SlowWork::check();
  });
  for (const auto& [index, object, milliseconds] : jobs) {
    codes[index] = std::make_unique<const LinkedCode>(object);
    if (!identity.empty()) cache::disk().save(identity + recipes[index].key, object);
    cache::count_compiled_kernel();
    report("compiled", recipes[index], milliseconds);
  }
  return codes;
}

}  // namespace astern::kernels::cpu
