#include "nn/hook_table.h"

#include <algorithm>
#include <mutex>

#include "astern/nn/module.h"
#include "compiler/recorder.h"
#include "core/check.h"

namespace astern::nn {
namespace detail {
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

uint64_t ModuleHookTable::add(ModuleHookKind kind, ModuleHook hook, bool prepend) {
  const std::lock_guard guard(lock_);
  entries_.insert(prepend ? entries_.begin() : entries_.end(),
                  std::make_shared<const Entry>(Entry{++last_id_, kind, std::move(hook)}));
  note_change();
  return last_id_;
}

void ModuleHookTable::remove(uint64_t id) {
  const std::shared_ptr<const Entry> entry = find(id);  // Outlives the lock, since its destructor is the user's code.
  const std::lock_guard guard(lock_);
  std::erase(entries_, entry);
  note_change();
}

void ModuleHookTable::note_change() { owner_.hook_state_.set(entries_.empty() ? 0 : ++num_changes_); }

ModuleHookTable::Ids ModuleHookTable::list(ModuleHookKind kind) const {
  const std::lock_guard guard(lock_);
  Ids ids;
  for (const auto& entry : entries_) {
    if (entry->kind == kind) ids.push_back(entry->id);
  }
  return ids;
}

std::shared_ptr<const ModuleHookTable::Entry> ModuleHookTable::find(uint64_t id) const {
  const std::lock_guard guard(lock_);
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found == entries_.end() ? nullptr : *found;
}

void ModuleHookTable::run(const Ids& ids, variable_list& subject, const variable_list& context) const {
  for (const uint64_t id : ids) {
    const std::shared_ptr<const Entry> entry = find(id);
    if (!entry) continue;
    const bool is_after_forward = entry->kind == ModuleHookKind::kForward;
    if (is_after_forward || entry->kind == ModuleHookKind::kForwardPre) {
      compiler::refuse_if_recording("runs a module's forward hook");
    }
    std::optional<variable_list> replacements =
        is_after_forward ? entry->hook(owner_, context, subject) : entry->hook(owner_, subject, context);
    if (!replacements) continue;
    if (replacements->size() != subject.size()) {
      fail("{}: a {} returned {} tensors in place of {}", owner_.name(), name_of(entry->kind), replacements->size(),
           subject.size());
    }
    subject = std::move(*replacements);
  }
}

}  // namespace detail

RemovableHandle ModuleHookMethods::add_hook(detail::ModuleHookKind kind, detail::ModuleHook hook, bool prepend) {
  compiler::refuse_if_recording("registers a hook");
  if (!hook_table_) hook_table_ = std::make_shared<detail::ModuleHookTable>(static_cast<Module&>(*this));
  RemovableHandle handle;
  handle.table_ = hook_table_;
  handle.id_ = hook_table_->add(kind, std::move(hook), prepend);
  return handle;
}

void RemovableHandle::remove() const {
  compiler::refuse_if_recording("removes a hook");
  if (const auto table = table_.lock()) table->remove(id_);
}

}  // namespace astern::nn
