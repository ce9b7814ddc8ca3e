#include "core/retention.h"

#include <algorithm>

namespace astern::memory {
namespace {

// Both limits are raised to this many times what a refault shows, since no two rounds of a loop are quite alike.
constexpr int64_t kMargin = 2;

}  // namespace

void Retention::note_release(int64_t bytes, int64_t now) {
  if (released_bytes_ == 0) released_since_ = now;
  released_bytes_ += bytes;
}

bool Retention::note_miss(int64_t bytes, int64_t now) {
  const int64_t distance = now - released_since_;
  // Memory that is wanted this seldom costs little to fault in again, so its release is forgotten.
  if (distance > 2 * kMostPeriod) released_bytes_ = 0;
  if (released_bytes_ == 0) return false;
  const int64_t refaulted = std::min(bytes, released_bytes_);
  released_bytes_ -= refaulted;
  budget_ += kMargin * refaulted;
  period_ = std::clamp(kMargin * distance, period_, kMostPeriod);
  return true;
}

bool Retention::sweep(int64_t idle_bytes, int64_t now) {
  const bool releases = idle_bytes > kLeastBudget;
  if (releases) {
    note_release(idle_bytes, last_sweep_);
    budget_ = std::max(kLeastBudget, budget_ - kMargin * idle_bytes);
  }
  last_sweep_ = now;
  return releases;
}

}  // namespace astern::memory
