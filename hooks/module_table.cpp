#include "hooks/module_table.h"

#include "core/check.h"
#include "dispatch/recorder.h"
#include "dispatch/tape.h"

namespace astern::detail {
namespace {

std::string_view name_of(ModuleHookKind kind) {
  switch (kind) {
    case ModuleHookKind::kForwardPre: return "forward pre-hook";
    case ModuleHookKind::kForward: return "forward hook";
    case ModuleHookKind::kBackwardPre: return "backward pre-hook";
    case ModuleHookKind::kBackward: break;
  }
  return "backward hook";
}

}  // namespace

int64_t ModuleHookTable::add(ModuleHookKind kind, Callback callback, bool prepend) {
  const int64_t change = ++num_changes_;
  const int64_t id = registry_.add({prepend ? -change : change, kind, std::move(callback)})->id;
  state_.set(change);
  return id;
}

void ModuleHookTable::remove(int64_t id) {
  registry_.remove_if([&](const Entry& entry) { return entry.id == id; });
  state_.set(registry_.entries().empty() ? 0 : ++num_changes_);
}

ModuleHookTable::Ids ModuleHookTable::list(ModuleHookKind kind) const {
  Ids ids;
  for (const auto& entry : registry_.entries()) {
    if (entry->kind == kind) ids.push_back(entry->id);
  }
  return ids;
}

void ModuleHookTable::run(const Ids& ids, variable_list& subject, const variable_list& context) const {
  for (const int64_t id : ids) {
    const auto entry = registry_.first_after(id - 1, [&](const Entry& other) { return other.id == id; });
    if (!entry) continue;
    const bool is_after_forward = entry->kind == ModuleHookKind::kForward;
    if (is_after_forward || entry->kind == ModuleHookKind::kForwardPre) {
      dispatch::forbid_repeating("runs a module's forward hook");
    }
    const dispatch::Tape::Stretch hook(dispatch::Tape::Stretch::kHook);
    std::optional<variable_list> replacements =
        is_after_forward ? entry->callback(context, subject) : entry->callback(subject, context);
    if (!replacements) continue;
    if (replacements->size() != subject.size()) {
      fail("{}: a {} returned {} tensors in place of {}", module_name(), name_of(entry->kind), replacements->size(),
           subject.size());
    }
    subject = std::move(*replacements);
  }
}

}  // namespace astern::detail
