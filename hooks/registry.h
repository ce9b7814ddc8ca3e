// The list that keeps the hooks of a node, a leaf or a module in order.
#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
#include <mutex>
#include <vector>

#include "core/function_ref.h"
#include "core/lock.h"

namespace astern::hooks {

/// Entries sorted by `order_of(entry)`. Thread-safe. No lock is held while a hook runs or is destroyed, so a hook may
/// add or remove any hook, itself included.
template <class Entry, auto order_of>
class Registry {
 public:
  using Handle = std::shared_ptr<const Entry>;
  using Order = decltype(order_of(std::declval<const Entry&>()));
  using Test = FunctionRef<bool(const Entry&)>;

  Handle add(Entry entry) {
    const Handle added = std::make_shared<const Entry>(std::move(entry));
    const std::lock_guard lock(lock_);
    return *entries_.insert(after(order_of(*added)), added);
  }

  void remove_if(Test test) {
    const auto matches = [&](const Handle& entry) { return test(*entry); };
    std::vector<Handle> removed;  // Declared first, so that they are destroyed after the lock is released.
    const std::lock_guard lock(lock_);
    std::ranges::copy_if(entries_, std::back_inserter(removed), matches);
    std::erase_if(entries_, matches);
  }

  /// The first entry that comes after `order` and passes the test, or null.
  Handle first_after(const Order& order, Test test) const {
    const std::lock_guard lock(lock_);
    const auto found = std::find_if(after(order), entries_.end(), [&](const Handle& entry) { return test(*entry); });
    return found != entries_.end() ? *found : nullptr;
  }

  std::vector<Handle> entries() const {
    const std::lock_guard lock(lock_);
    return entries_;
  }

 private:
  auto after(const Order& order) const {
    return std::ranges::upper_bound(entries_, order, {}, [](const Handle& entry) { return order_of(*entry); });
  }

  mutable Lock lock_;
  std::vector<Handle> entries_;
};

}  // namespace astern::hooks
