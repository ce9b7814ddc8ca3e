#include "tracing/miss_policy.h"

#include <algorithm>

#include "cache/programs.h"
#include "core/per_thread.h"

namespace astern::tracing {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

constexpr int kUnusedPerSighting = 16;  // For every so many unused programs, a graph must be seen once more.
constexpr uint64_t kCountMask = 0xFF;
constexpr int kMostUnused = kUnusedPerSighting * (kCountMask - 1);
// After so many graphs in a row have been declined, every few more lengthen the gap between looks by one.
constexpr int kDeclinedBeforeSkips = 16, kDeclinedPerSkip = 2, kMostSkips = 46;

}  // namespace

void Churn::follow_cache() {
  const int64_t clearings = cache::counters().clearings.load(kRelaxed);
  if (clearings_.load(kRelaxed) == clearings) return;
  clearings_ = clearings;
  unused_ = declined_in_a_row_ = skips_left_ = 0;
  for (std::atomic<uint64_t>& place : sightings_) place.store(0, kRelaxed);
}

bool Churn::should_skip() {
  follow_cache();
  return skips_left_.load(kRelaxed) > 0 && skips_left_.fetch_sub(1, kRelaxed) > 0;
}

bool Churn::is_worth_compiling(uint64_t hash) {
  follow_cache();
  const uint64_t needed = unused_.load(kRelaxed) / kUnusedPerSighting;
  if (needed == 0) return true;
  std::atomic<uint64_t>& place = sightings_[hash % sightings_.size()];
  const uint64_t known = place.load(kRelaxed), tag = hash & ~kCountMask;
  const uint64_t seen = (known & ~kCountMask) == tag ? known & kCountMask : 0;
  place.store(tag | std::min(seen + 1, kCountMask), kRelaxed);
  return seen >= needed;
}

// A first hit counts double, so that a mixture in which most programs are used again stays far from the limit.
void Churn::note(const Outcome& outcome) {
  if (const int change = outcome.has_compiled ? 1 : outcome.has_reused ? -2 : 0; change != 0) {
    unused_.store(std::clamp(unused_.load(kRelaxed) + change, 0, kMostUnused), kRelaxed);
  }
  constexpr int kLongest = kDeclinedBeforeSkips + kDeclinedPerSkip * kMostSkips;
  const int row = outcome.declined > outcome.found ? std::min(declined_in_a_row_.load(kRelaxed) + 1, kLongest) : 0;
  declined_in_a_row_.store(row, kRelaxed);
  skips_left_.store((row - kDeclinedBeforeSkips) / kDeclinedPerSkip, kRelaxed);
}

MissPolicy::MissPolicy(const CompileOptions& options, Owner owner)
    : is_warm_(owner == Owner::kScope && cache::programs().size() > 0),
      may_decline_(!options.strict && (options.on_miss == OnMiss::kBlock || options.on_miss == OnMiss::kBackground)),
      own_churn_(owner == Owner::kFunction && may_decline_ ? std::make_unique<Churn>() : nullptr) {}

Churn& MissPolicy::churn() { return own_churn_ ? *own_churn_ : per_thread<Churn>(); }

void MissPolicy::end_call(const Outcome& outcome) {
  has_been_called_.store(true, kRelaxed);
  if (!outcome.has_compiled && outcome.declined == 0) is_warm_.store(true, kRelaxed);
  if (may_decline_) churn().note(outcome);
}

}  // namespace astern::tracing
