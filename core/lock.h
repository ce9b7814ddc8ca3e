#pragma once

#include <atomic>

namespace astern {

/// A mutex small enough for every tensor and node to have one.
class Lock {
 public:
  void lock() {
    if (int expected = kFree; state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire)) return;
    while (state_.exchange(kAwaited, std::memory_order_acquire) != kFree) state_.wait(kAwaited);
  }
  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) state_.notify_all();
  }

 private:
  static constexpr int kFree = 0, kHeld = 1, kAwaited = 2;
  std::atomic<int> state_ = kFree;
};

}  // namespace astern
