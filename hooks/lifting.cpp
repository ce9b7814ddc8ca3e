#include "hooks/lifting.h"

#include "core/check.h"
#include "core/log.h"

namespace astern::hooks {
namespace {

using engine::Phase;
using engine::Step;

ir::Call::Kind kind_of(const Step& step) {
  using enum ir::Call::Kind;
  switch (step.phase) {
    case Phase::kTensorHook: return kTensorHook;
    case Phase::kPreHook: return kPreHook;
    case Phase::kPostHook: return kPostHook;
    case Phase::kPostAccumulateHook: return step.bucket != nullptr ? kBucketHook : kPostAccumulateGradHook;
    default: return kNode;
  }
}

}  // namespace

engine::UserType* user_type_of(const engine::Plan& plan, const Step& step) {
  if (step.entry) return step.entry->type;
  return step.phase == Phase::kApply ? plan.tasks()[step.task].node->user_type() : nullptr;
}

ir::Call lift(const engine::Plan& plan, const Step& step) {
  ir::Call call{kind_of(step), step.calls_hook() ? step.entry->name : plan.tasks()[step.task].node->name(),
                plan.describe(step)};
  logging::info(logging::Channel::kHooks, "lifted " + call.description);
  return call;
}

bool has_failed_to_trace(const Step& step) { return step.entry && *step.entry->has_failed_to_trace; }

void note_failure_to_trace(const Step& step) {
  if (step.calls_hook()) *step.entry->has_failed_to_trace = true;
}

void warn_of_lifting(const engine::Plan& plan, const Step& step, std::string_view action) {
  logging::warn(logging::Channel::kHooks,
                fmt::format("{} cannot be traced, because it {}; it runs as an ordinary {} instead",
                            plan.describe(step), action, step.calls_hook() ? "hook" : "call"));
}

void break_promise(const engine::Plan& plan, const Step& step, std::string_view action) {
  note_failure_to_trace(step);
  engine::UserType* type = user_type_of(plan, step);
  if (type == nullptr || type->promise.mark_broken()) warn_of_lifting(plan, step, action);
}

}  // namespace astern::hooks
