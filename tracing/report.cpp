#include "tracing/report.h"

#include <mutex>
#include <set>
#include <utility>

#include "cache/programs.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/log.h"
#include "core/per_thread.h"
#include "hooks/lifting.h"

namespace astern::tracing {
namespace {

using logging::Channel;

struct LastProgram {
  std::shared_ptr<const Program> program;
};

std::string title(std::string_view event, int64_t number, const CompileOptions& options) {
  return fmt::format("{} #{}{}{}", event, number, options.name.empty() ? "" : " of ", options.name);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Whether this reason has not been reported yet. The first fall-back since `cache::clear()` starts afresh.
bool is_new_reason(const std::string& reason, int64_t number) {
  constexpr size_t kMostReasons = 256;
  static ProcessMutex mutex;
  static auto& told = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (number == 1) told.clear();
  return told.size() < kMostReasons && told.insert(reason).second;
}

// Whether this miss is the one that shows a run to keep missing. The first miss since `cache::clear()` starts afresh.
bool is_one_too_many(int64_t number, bool is_due) {
  constexpr int64_t kTooMany = 12, kHitsThatForgive = 64;
  static ProcessMutex mutex;
  static int64_t streak = 0, hits_before = 0;
  static bool has_warned = false;
  const std::lock_guard lock(mutex);
  const int64_t hits = cache::counters().hits;
  if (number == 1) has_warned = false;
  if (number == 1 || hits - hits_before >= kHitsThatForgive) streak = 0;
  hits_before = hits;
  return !is_due && ++streak >= kTooMany && !std::exchange(has_warned, true);
}

std::string_view remedy_for(const cache::Change& change) {
  if (!change.remedy.empty()) return change.remedy;
  return "Pad the inputs to a few shapes, or run what keeps changing under EagerAutograd";
}

}  // namespace

CompileCost::CompileCost(const CompileOptions& options)
    : notice_(1000, [&name = options.name] {
        logging::warn(Channel::kCache, fmt::format("still compiling {} after a second. Later steps reuse the program",
                                                   name.empty() ? "a large graph" : name));
      }) {}

std::string CompileCost::text(bool is_ready) const {
  if (!is_ready) return fmt::format("traced in {:.1f} ms, and compiling in the background", watch_.milliseconds());
  const auto [compiled, loaded] = cache::kernels_of_this_thread();
  return fmt::format("{} compiled, {:.1f} ms{}", counted(compiled - before_.compiled, "kernel"), watch_.milliseconds(),
                     loaded > before_.loaded ? fmt::format(" ({} loaded from disk)", loaded - before_.loaded) : "");
}

void report_hit(const CompileOptions& options, const engine::Plan& plan, const BackwardProgram& program) {
  const int64_t number = ++cache::counters().hits;
  if (!logging::enabled(Channel::kCache)) return;
  logging::info(Channel::kCache,
                fmt::format("{} ({}, {}, {})", title("hit", number, options), counted(std::ssize(plan.tasks()), "node"),
                            counted(program.compilation->program()->num_kernels(), "kernel"),
                            counted(program.num_hooks, "hook")));
}

void report_hit(const CompileOptions& options, const Program& function, const char* cause) {
  const int64_t number = ++cache::counters().hits;
  if (!logging::enabled(Channel::kCache)) return;
  logging::info(Channel::kCache, fmt::format("{} ({}){}", title("hit", number, options),
                                             counted(function.num_kernels(), "kernel"), describe_cut(cause)));
}

std::string describe_cut(const char* cause) { return cause != nullptr ? fmt::format(", cut by {}", cause) : ""; }

cache::Change describe_move(std::string_view subject, int64_t was, int64_t now) {
  return {fmt::format("{} was {}, now {}, and so becomes an input", subject, was, now)};
}

void report_miss(const CompileOptions& options, const cache::Change& change, std::string_view cost, bool is_due) {
  const int64_t number = ++cache::counters().misses;
  const std::string line = fmt::format("{}: {}; {}", title("miss", number, options), change.text, cost);
  cache::set_last_miss(line);
  logging::info(Channel::kCache, line);
  if (!is_one_too_many(number, is_due)) return;
  logging::warn(Channel::kCache,
                fmt::format("the cache keeps missing, and each miss costs a trace. The cause of {}: {}. {}",
                            title("miss", number, options), change.text, remedy_for(change)));
}

void check_may_miss(const CompileOptions& options, const cache::Change& change) {
  if (options.on_miss != OnMiss::kThrow) return;
  report_miss(options, change, "refused");
  fail("{} has missed the cache after its warm-up, and on_miss is kThrow: {}. Include this case in the warm-up",
       options.name.empty() ? "compiled code" : options.name, change.text);
}

void report_variant(const CompileOptions& options, size_t segment, std::string_view reason, std::string_view cost) {
  logging::info(Channel::kCache, fmt::format("new variant of {}: {}; {}",
                                             title("segment", static_cast<int64_t>(segment), options), reason, cost));
}

void report_no_shortcut(std::string_view function, std::string_view action) {
  logging::info(Channel::kCache,
                fmt::format("the frozen function \"{}\" runs on each call, because it {}", function, action));
}

void report_allowed_fallback(const CompileOptions& options, std::string_view what) {
  const int64_t number = ++cache::counters().fallbacks;
  if (!logging::enabled(Channel::kCache)) return;
  logging::info(Channel::kCache, fmt::format("{}: {}", title("fall-back", number, options), what));
}

void report_waiting(const CompileOptions& options) {
  report_allowed_fallback(options, "running eagerly until the code is ready");
}

void report_fallback(const CompileOptions& options, const std::string& reason, std::string_view subject) {
  if (options.strict) fail("{} is strict, and cannot fall back to eager: {}", subject, reason);
  const int64_t number = ++cache::counters().fallbacks;
  const auto line = [&] { return fmt::format("{}: running eagerly: {}", title("fall-back", number, options), reason); };
  if (is_new_reason(reason, number)) {
    logging::warn(Channel::kCache, line());
  } else if (logging::enabled(Channel::kCache)) {
    logging::info(Channel::kCache, line());
  }
}

void report_declined(const CompileOptions& options) {
  report_fallback(options, "the graphs keep changing, so only those that come back are compiled");
}

void report_program(std::shared_ptr<const Program> program) { per_thread<LastProgram>().program = std::move(program); }

void report_refusals(const Walk& walk, ArrayRef<Refusal> refusals) {
  std::set<std::pair<const engine::UserType*, std::string_view>> told;  // One lambda may be on every parameter.
  for (const auto& [visit, action, breaks_promise] : refusals) {
    if (action.empty()) continue;
    const engine::Step& step = walk.visits()[visit].step;
    if (breaks_promise) {
      hooks::break_promise(walk.plan(), step, action);
      continue;
    }
    hooks::note_failure_to_trace(step);
    const bool is_first = told.emplace(hooks::user_type_of(walk.plan(), step), action).second;
    if (is_first) hooks::warn_of_lifting(walk.plan(), step, action);
  }
}

}  // namespace astern::tracing

std::shared_ptr<const astern::Program> astern::last_program() { return per_thread<tracing::LastProgram>().program; }
