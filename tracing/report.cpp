#include "tracing/report.h"

#include <mutex>
#include <set>
#include <typeindex>
#include <utility>

#include "cache/programs.h"
#include "core/check.h"
#include "core/log.h"

namespace astern::tracing {
namespace {

using logging::Channel;

thread_local std::shared_ptr<const Program> latest_program;

std::string title(std::string_view event, int64_t number, const CompileOptions& options) {
  return fmt::format("{} #{}{}{}", event, number, options.name.empty() ? "" : " of ", options.name);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// The first fall-back since `cache::clear()` starts afresh.
bool is_news(const std::string& reason, int64_t number) {
  constexpr size_t kMostReasons = 256;
  static Lock lock;
  static auto& told = *new std::set<std::string>;
  const std::lock_guard guard(lock);
  if (number == 1) told.clear();
  return told.size() < kMostReasons && told.insert(reason).second;
}

}  // namespace

CompileCost::CompileCost()
    : start_(std::chrono::steady_clock::now()), kernels_before_(cache::counters().kernels_compiled) {}

std::string CompileCost::text() const {
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start_;
  return fmt::format("{} compiled, {:.1f} ms", counted(cache::counters().kernels_compiled - kernels_before_, "kernel"),
                     time.count());
}

void report_hit(const CompileOptions& options, const engine::Plan& plan, const BackwardProgram& program) {
  const int64_t number = ++cache::counters().hits;
  if (!logging::enabled(Channel::kCache)) return;
  logging::info(Channel::kCache,
                fmt::format("{} ({}, {}, {})", title("hit", number, options), counted(std::ssize(plan.tasks()), "node"),
                            counted(program.program->num_kernels(), "kernel"), counted(program.num_hooks, "hook")));
}

void report_hit(const CompileOptions& options, const Program& function) {
  const int64_t number = ++cache::counters().hits;
  if (!logging::enabled(Channel::kCache)) return;
  logging::info(Channel::kCache,
                fmt::format("{} ({}, {})", title("hit", number, options), counted(function.num_kernels(), "kernel"),
                            counted(function.num_hook_calls(), "hook call")));
}

void report_miss(const CompileOptions& options, std::string_view reason, const CompileCost& cost) {
  std::string line = fmt::format("{}: {}; {}", title("miss", ++cache::counters().misses, options), reason, cost.text());
  logging::info(Channel::kCache, line);
  cache::set_last_miss(std::move(line));
}

void report_variant(const CompileOptions& options, size_t segment, std::string_view reason, const CompileCost& cost) {
  logging::info(Channel::kCache,
                fmt::format("new variant of {}: {}; {}", title("segment", static_cast<int64_t>(segment), options),
                            reason, cost.text()));
}

void report_backward(const CompileOptions& options, std::string_view reason, const CompileCost& cost) {
  logging::info(Channel::kCache,
                fmt::format("new backward of {}: {}; {}", options.name.empty() ? "a compiled function" : options.name,
                            reason, cost.text()));
}

void report_fallback(const CompileOptions& options, const std::string& reason, std::string_view subject) {
  if (options.strict) fail("{} is strict, and cannot fall back to eager: {}", subject, reason);
  const int64_t number = ++cache::counters().fallbacks;
  const auto line = [&] { return fmt::format("{}: running eagerly: {}", title("fall-back", number, options), reason); };
  if (is_news(reason, number)) {
    logging::warn(Channel::kCache, line());
  } else if (logging::enabled(Channel::kCache)) {
    logging::info(Channel::kCache, line());
  }
}

void report_program(std::shared_ptr<const Program> program) { latest_program = std::move(program); }

void report_refusals(const Walk& walk, ArrayRef<Refusal> refusals) {
  std::set<std::pair<std::type_index, std::string_view>> told;  // One lambda may be on every parameter.
  for (const auto& [visit, action] : refusals) {
    if (action.empty()) continue;
    const engine::Step& step = walk.visits()[visit].step;
    const Hook* hook = step.entry ? step.entry->hook.get() : nullptr;
    const engine::NodeImpl& node = *walk.plan().tasks()[step.task].node;
    if (hook != nullptr) *step.entry->has_failed_to_trace = true;
    if (!told.emplace(hook != nullptr ? typeid(*hook) : typeid(node), action).second) continue;
    logging::warn(Channel::kHooks, fmt::format("{} cannot be traced, because it {}; it runs as an ordinary {} instead",
                                               walk.plan().describe(step), action, hook != nullptr ? "hook" : "call"));
  }
}

void report_inlined(const Walk& walk, size_t num_steps) {
  if (!logging::enabled(Channel::kHooks)) return;
  for (const Walk::Visit& visit : walk.visits().slice(0, num_steps)) {
    const engine::Step& step = visit.step;
    if (step.entry && step.entry->hook) logging::info(Channel::kHooks, "inlined " + walk.plan().describe(step));
  }
}

void report_lifted(std::string_view call) { logging::info(Channel::kHooks, fmt::format("lifted {}", call)); }

}  // namespace astern::tracing

std::shared_ptr<const astern::Program> astern::last_program() { return tracing::latest_program; }
