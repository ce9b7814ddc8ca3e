#include "kernels/cpu/generation.h"

#include "cache/programs.h"
#include "cache/store.h"
#include "core/check.h"
#include "core/environment.h"
#include "core/log.h"
#include "core/slow_work.h"
#include "core/stopwatch.h"
#include "kernels/cpu/compile.h"
#include "kernels/cpu/pack.h"
#include "kernels/cpu/parallel.h"
#include "kernels/policy.h"

namespace astern::kernels::cpu {
namespace {

// A linked kernel may take one of the 65,530 mappings that Linux allows a process by default. Most are left to the rest
// of the program.
constexpr int64_t kMostLinked = 24'000;

std::atomic<bool> has_interpreted = false;

void make_room_for(int64_t count) {
  while (LinkedCode::count() + count > kMostLinked) {
    if (!cache::programs().evict_one()) fail("cannot keep more than {} kernels at once", kMostLinked);
  }
}

void report(std::string_view verb, const Recipe& recipe, double milliseconds) {
  if (!logging::enabled(logging::Channel::kKernels)) return;
  logging::info(logging::Channel::kKernels, fmt::format("{} {} in {:.1f} ms", verb, recipe.description, milliseconds));
}

// Empty if the disk is not to be used.
std::string key_on_disk(const Recipe& recipe, Target target) {
  if (build_identity().empty() || is_pack_only()) return {};
  return fmt::format("astern {}\n{}\n{}", build_identity(), target.name(), recipe.key);
}

std::unique_ptr<const LinkedCode> load(const Recipe& recipe, Target target) {
  const Stopwatch watch;
  std::string object(find_in_pack(recipe.key, target));
  if (const std::string key = key_on_disk(recipe, target); object.empty() && !key.empty())
    object = cache::disk().load(key).value_or("");
  if (object.empty()) return nullptr;
  std::unique_ptr<const LinkedCode> code;
  try {
    code = std::make_unique<const LinkedCode>(object);
  } catch (const Error&) {
    return nullptr;
  }
  record_in_pack(recipe.key, target, object);
  cache::count_loaded_kernel();
  report("loaded", recipe, watch.milliseconds());
  return code;
}

// Throws, or warns the first time.
void report_lack(const Recipe& recipe, Target target, std::string_view absence) {
  static const bool kIsAllStrict = environment::flag("ASTERN_STRICT");
  const std::string lack =
      fmt::format("{} the kernel for {}, and {}", describe_gap_in_pack(target), recipe.description, absence);
  constexpr std::string_view kRemedy =
      "Install astern's generator and LLVM, or ship a pack from a run that does this work with ASTERN_RECORD_PACK set";
  if (is_strict || kIsAllStrict) fail("strict code cannot be interpreted, but {}. {}", lack, kRemedy);
  if (!has_interpreted.exchange(true))
    logging::warn(logging::Channel::kKernels,
                  fmt::format("{}. Such kernels are interpreted, which is slow. {}", lack, kRemedy));
}

struct Job {
  size_t recipe;
  ir::Listing listing = {};  // It is kept only if there is no object.
  std::optional<std::string> object = {};
  double milliseconds = 0;
};

}  // namespace

bool must_recheck_code() { return is_strict && has_interpreted; }

std::vector<std::unique_ptr<const LinkedCode>> generate(ArrayRef<Recipe> recipes, Target target, IfMissing if_missing) {
  std::vector<std::unique_ptr<const LinkedCode>> codes;
  if (recipes.empty()) return codes;
  make_room_for(std::ssize(recipes));
  std::vector<Job> jobs;
  for (const Recipe& recipe : recipes) {
    if (!codes.emplace_back(load(recipe, target))) jobs.push_back({codes.size() - 1});
  }
  if (jobs.empty() || (if_missing == IfMissing::kGiveNull && !is_rehearsal())) return codes;

  const std::string& absence = load_generator();
  if (!absence.empty()) report_lack(recipes[jobs[0].recipe], target, absence);
  parallel_for_in_order(std::ssize(jobs), usable_threads(), [&](int64_t i, int64_t /*share*/) {
    const Stopwatch watch;
    ir::Function function(target.lanes());
    recipes[jobs[i].recipe].emit(function);
    ir::Listing listing = function.finish();
    if (absence.empty()) jobs[i].object = compile(listing, target);
    if (!jobs[i].object) jobs[i].listing = std::move(listing);
    jobs[i].milliseconds = watch.milliseconds();
    SlowWork::check();
  });
  for (auto& [index, listing, object, milliseconds] : jobs) {
    const Recipe& recipe = recipes[index];
    if (object) {
      codes[index] = std::make_unique<const LinkedCode>(*object);
      if (const std::string key = key_on_disk(recipe, target); !key.empty()) cache::disk().save(key, *object);
      record_in_pack(recipe.key, target, *object);
      cache::count_compiled_kernel();
    } else {
      codes[index] = std::make_unique<const LinkedCode>(std::move(listing));
    }
    report(object ? "compiled" : "made ready to interpret", recipe, milliseconds);
  }
  return codes;
}

}  // namespace astern::kernels::cpu
