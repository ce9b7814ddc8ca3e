#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/scoped_value.h"
#include "core/storage.h"

namespace astern::dispatch {

/// Watches one call of a frozen function, on one thread, for an obstacle: something that it does, and that running its
/// program again would not. engine/call_watch.h adds the effects that can be repeated.
class SideEffectWatch {
 public:
  SideEffectWatch(const SideEffectWatch&) = delete;
  SideEffectWatch& operator=(const SideEffectWatch&) = delete;

  /// This thread's, or null.
  static SideEffectWatch* active() { return current_; }
  /// Whether the thread has a watch that has met no obstacle, so that its call may yet be repeated.
  static bool is_undisturbed() { return active() != nullptr && active()->obstacle_.empty(); }
  /// Notes an obstacle, if it is the first. `action` completes "the function ...".
  static void note(std::string_view action) {
    if (is_undisturbed()) active()->obstacle_ = action;
  }

  /// Notes a storage that the call has filled from the host. It is a constant of the program, unless the call keeps it.
  static void note_constant(const std::shared_ptr<Storage>& storage) {
    if (is_undisturbed()) active()->constants_.push_back(storage);
  }

  /// While one exists, this thread has no watch.
  class Pause {
    ScopedValue<SideEffectWatch*> installed_{current_, nullptr};
  };

  /// Empty if there has been none.
  const std::string& obstacle() const { return obstacle_; }
  const std::vector<std::weak_ptr<Storage>>& constants() const { return constants_; }

 protected:
  SideEffectWatch() = default;
  ~SideEffectWatch() = default;

 private:
  static inline constinit thread_local SideEffectWatch* current_ = nullptr;

  std::string obstacle_;
  std::vector<std::weak_ptr<Storage>> constants_;
  ScopedValue<SideEffectWatch*> installed_{current_, this};
};

}  // namespace astern::dispatch
