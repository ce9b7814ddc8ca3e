#include "astern/nn/module.h"
#include "dispatch/recorder.h"
#include "hooks/module_table.h"

namespace astern::nn {

RemovableHandle ModuleHookMethods::add_hook(detail::ModuleHookKind kind, detail::ModuleHook hook, bool prepend) {
  dispatch::forbid_repeating("registers a hook");
  auto& module = static_cast<Module&>(*this);
  const auto name = [&module] { return module.path().empty() ? module.name() : module.path(); };
  if (!hook_table_) hook_table_ = std::make_shared<astern::detail::ModuleHookTable>(name, hook_state_);
  auto callback = [&module, hook = std::move(hook)](const variable_list& first, const variable_list& second) {
    return hook(module, first, second);
  };
  RemovableHandle handle;
  handle.table_ = hook_table_;
  handle.id_ = hook_table_->add(kind, std::move(callback), prepend);
  return handle;
}

void RemovableHandle::remove() const {
  dispatch::forbid_repeating("removes a hook");
  if (const auto table = table_.lock()) table->remove(id_);
}

}  // namespace astern::nn
