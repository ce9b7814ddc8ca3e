#pragma once

#include <atomic>
#include <thread>

#include "core/fork.h"

namespace astern {

/// A mutex small enough for every tensor and node to have one. There are too many of these for `fork` to wait for.
/// Instead, a lock that was held at a fork counts as free in the child, which lacks the thread that would unlock it.
/// The data that it guards may then be half changed, so state that the whole process shares needs a `ProcessMutex`.
class Lock {
 public:
  void lock() {
    const int held = fork_depth.load(std::memory_order_relaxed) + 1;
    if (state_.exchange(held, std::memory_order_acquire) >= held) wait(held);
  }
  // Ops take several locks each, so this is a plain store. That wakes nobody: those who wait look again by themselves.
  void unlock() { state_.store(kFree, std::memory_order_release); }

 private:
  static constexpr int kFree = 0;

  void wait(int held);

  std::atomic<int> state_ = kFree;  // While the lock is held, one more than the holder's `fork_depth`.
};

/// A `Lock` that its holder may take again.
class RecursiveLock {
 public:
  class Guard {
   public:
    [[nodiscard]] explicit Guard(RecursiveLock& lock)
        : taken_(lock.holder_.load(std::memory_order_relaxed) == std::this_thread::get_id() ? nullptr : &lock) {
      if (taken_ == nullptr) return;
      lock.lock_.lock();
      lock.holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      if (taken_ == nullptr) return;
      taken_->holder_.store(std::thread::id(), std::memory_order_relaxed);
      taken_->lock_.unlock();
    }

   private:
    RecursiveLock* taken_;  // Null if an outer guard holds it.
  };

 private:
  Lock lock_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace astern
