#include "tracing/miss_policy.h"

#include <algorithm>

namespace astern::tracing {
namespace {

// How many more calls must have missed than hit. The count stops at twice that, so that a run of hits soon ends it.
constexpr int kTooMany = 8;

}  // namespace

bool MissPolicy::is_worth_compiling(uint64_t hash) {
  if (!may_decline_ || excess_of_misses_.load(std::memory_order_relaxed) < kTooMany) return true;
  return declined_[hash % declined_.size()].exchange(hash, std::memory_order_relaxed) == hash;
}

void MissPolicy::end_call(bool has_missed) {
  has_been_called_.store(true, std::memory_order_relaxed);
  if (!has_missed) is_warm_.store(true, std::memory_order_relaxed);
  const int excess = excess_of_misses_.load(std::memory_order_relaxed) + (has_missed ? 1 : -1);
  excess_of_misses_.store(std::clamp(excess, 0, 2 * kTooMany), std::memory_order_relaxed);
}

}  // namespace astern::tracing
