// How much freed memory a cache keeps, and for how long.
//
// Nothing tells the allocator where a step begins, so it learns from its mistakes. A refault is a request that has to
// go to the system after the cache has released memory that it could have kept. Each refault raises two limits:
//
// - The budget is how many freed bytes the cache may hold. What is freed beyond that is released at once, so memory
//   that is used only once is not kept.
// - The period is the time between sweeps. A sweep releases what has lain unused since the last one, so memory goes
//   when the loop that used it has ended.
//
// Time is the number of allocations so far, which makes a program's behaviour the same on every run.
#pragma once

#include <cstdint>

namespace astern::memory {

class Retention {
 public:
  static constexpr int64_t kLeastBudget = int64_t{16} << 20;
  static constexpr int64_t kLeastPeriod = 512, kMostPeriod = 1 << 20;

  int64_t budget() const { return budget_; }
  /// Records that the cache has released `bytes`, because they were over the budget.
  void note_release(int64_t bytes, int64_t now);
  /// Records that the cache has no block for a request. Returns whether that is a refault.
  bool note_miss(int64_t bytes, int64_t now);

  bool is_sweep_due(int64_t now) const { return now - last_sweep_ >= period_; }
  /// Begins the next period. `idle_bytes` were unused throughout the last one. Returns whether the cache should release
  /// them, which it should only if they exceed `kLeastBudget`.
  bool sweep(int64_t idle_bytes, int64_t now);

 private:
  int64_t budget_ = kLeastBudget, period_ = kLeastPeriod;
  int64_t last_sweep_ = 0;
  int64_t released_bytes_ = 0;  // Bytes that were released, and that no refault has asked for yet.
  int64_t released_since_ = 0;  // When the oldest of `released_bytes_` were last in use.
};

}  // namespace astern::memory
