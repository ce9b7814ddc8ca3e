// Tells the user of work that takes long, while it goes on. The work looks at the clock itself. A thread for that would
// make the process pay for atomic reference counts and for locks in `malloc` ever after.
#pragma once

#include <functional>
#include <utility>

#include "core/scoped_value.h"
#include "core/stopwatch.h"

namespace astern {

class SlowWork {
 public:
  /// While it exists, the first `check` on this thread that comes after so many milliseconds calls `tell`.
  SlowWork(double milliseconds, std::function<void()> tell) : milliseconds_(milliseconds), tell_(std::move(tell)) {}

  /// Long work calls this between its parts.
  static void check() {
    if (current_ != nullptr && current_->tell_ && current_->watch_.milliseconds() > current_->milliseconds_) {
      std::exchange(current_->tell_, nullptr)();
    }
  }

 private:
  static inline constinit thread_local SlowWork* current_ = nullptr;

  Stopwatch watch_;
  double milliseconds_;
  std::function<void()> tell_;
  ScopedValue<SlowWork*> installed_{current_, this};
};

}  // namespace astern
