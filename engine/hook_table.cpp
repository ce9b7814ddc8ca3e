#include "engine/hook_table.h"

#include <mutex>

namespace astern::engine {

UserType& HookTable::type_of(const Hook& hook) { return user_type(typeid(hook), hook.load_); }

std::shared_ptr<HookTable> LazyHookTable::get() {
  const std::lock_guard lock(lock_);
  if (!owner_) {
    owner_ = make_hook_table();
    table_.store(owner_.get(), std::memory_order_release);
  }
  return owner_;
}

std::vector<HookTable::Entry> LazyHookTable::entries() const {
  HookTable* table = peek();
  return table != nullptr ? table->entries() : std::vector<HookTable::Entry>();
}

void LazyHookTable::reset() {
  table_ = nullptr;
  owner_.reset();
}

}  // namespace astern::engine
