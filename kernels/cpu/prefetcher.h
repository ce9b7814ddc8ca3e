#pragma once

#include <algorithm>
#include <cstdint>

#include "core/small_vector.h"

namespace astern::kernels::cpu {

/// Brings memory to the second-level cache in small steps, between which other work can hide the wait.
class Prefetcher {
 public:
  /// Queues `count` runs of `bytes`, which start `stride` bytes apart.
  void add(const char* first, int64_t bytes, int64_t count, int64_t stride) {
    if (bytes <= 0 || count <= 0) return;
    regions_.push_back({first, bytes, count, stride});
    lines_ += count * ((bytes + kLine - 1) / kLine);
  }

  /// Fetches that share of all that has been queued.
  void advance(double share) {
    auto wanted = static_cast<int64_t>(share * static_cast<double>(lines_)) + 1;
    while (wanted > 0 && current_ < regions_.size()) {
      Region& region = regions_[current_];
      for (const int64_t end = std::min(region.bytes, done_ + wanted * kLine); done_ < end; done_ += kLine, --wanted)
        __builtin_prefetch(region.first + done_, 0, 2);
      if (done_ < region.bytes) return;
      done_ = 0;
      region.first += region.stride;
      if (--region.count == 0) ++current_;
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  struct Region {
    const char* first;
    int64_t bytes, count, stride;
  };

  SmallVector<Region, 8> regions_;
  size_t current_ = 0;
  int64_t done_ = 0;  // The bytes of the current run that have been fetched.
  int64_t lines_ = 0;
};

}  // namespace astern::kernels::cpu
