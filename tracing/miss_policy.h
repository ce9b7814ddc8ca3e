// What a miss leads to. Compiling pays only if the program is used again, so when few are, new graphs run eagerly.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "astern/tracing/compiled_autograd.h"

namespace astern::tracing {

/// How one backward pass, or one call of a function, has fared in the cache.
struct Outcome {
  bool has_compiled = false;
  bool has_reused = false;  // Whether it has given a program its first hit.
  /// How much of its work has found a program, and how much was not worth one, in any unit.
  int64_t found = 0, declined = 0;
};

/// Whether graphs keep changing, and which of them come back. `cache::clear()` starts it afresh. Thread-safe.
class Churn {
 public:
  /// Whether the next pass or call should run eagerly without even a look at the cache, which has a cost too. That
  /// becomes frequent only after a long run of graphs that were declined.
  bool should_skip();
  /// Asked on a miss. The more programs have gone unused, the more often the key must have been asked about before.
  bool is_worth_compiling(uint64_t hash);
  void note(const Outcome& outcome);

 private:
  void follow_cache();

  std::atomic<int64_t> clearings_ = 0;
  std::atomic<int> unused_ = 0, declined_in_a_row_ = 0, skips_left_ = 0;
  // A hash, with a count in its lowest byte. Each hash has one place, which a later one may take.
  std::array<std::atomic<uint64_t>, 1024> sightings_ = {};
};

/// The policy of one function, or of the passes under one guard. Thread-safe.
class MissPolicy {
 public:
  /// A guard or an accumulation is often made for a single step, and so goes by the history of its thread. It has no
  /// warm-up if the cache holds programs.
  enum class Owner : uint8_t { kFunction, kScope };

  MissPolicy(const CompileOptions& options, Owner owner);

  /// Whether warm-up is over, so that `OnMiss::kThrow` refuses a miss. It ends with a call that only hits.
  bool is_warm() const { return is_warm_.load(std::memory_order_relaxed); }
  bool is_first_call() const { return !has_been_called_.load(std::memory_order_relaxed); }

  // As `Churn`'s, unless the options allow no work to be left uncompiled.
  bool should_skip() { return may_decline_ && churn().should_skip(); }
  bool is_worth_compiling(uint64_t hash) { return !may_decline_ || churn().is_worth_compiling(hash); }

  void end_call(const Outcome& outcome);

 private:
  Churn& churn();

  std::atomic<bool> is_warm_, has_been_called_ = false;
  bool may_decline_;
  std::unique_ptr<Churn> own_churn_;  // Null for a scope.
};

}  // namespace astern::tracing
