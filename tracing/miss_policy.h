#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "astern/tracing/compiled_autograd.h"

namespace astern::tracing {

/// How the calls of one function, or the passes under one guard, have fared in the cache, and so what a miss should
/// lead to. Thread-safe.
class MissPolicy {
 public:
  /// Unless `may_decline`, everything is worth compiling.
  MissPolicy(bool is_warm, bool may_decline) : is_warm_(is_warm), may_decline_(may_decline) {}

  /// Whether warm-up is over, so that `OnMiss::kThrow` refuses a miss. It ends with a call that only hits.
  bool is_warm() const { return is_warm_.load(std::memory_order_relaxed); }
  bool is_first_call() const { return !has_been_called_.load(std::memory_order_relaxed); }

  /// Asked on a miss. While most calls miss, only a key that has been asked about before is worth compiling.
  bool is_worth_compiling(uint64_t hash);

  void end_call(bool has_missed);

 private:
  std::atomic<bool> is_warm_, has_been_called_ = false;
  bool may_decline_;
  std::atomic<int> excess_of_misses_ = 0;
  std::array<std::atomic<uint64_t>, 256> declined_ = {};  // Each hash has one place, which a later one may take.
};

/// Whether these options allow work to be left uncompiled.
inline bool allows_declining(const CompileOptions& options) {
  return !options.strict && options.on_miss != OnMiss::kThrow;
}

}  // namespace astern::tracing
