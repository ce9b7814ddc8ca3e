// The cache behind a `Block` on the CPU. Small blocks are kept in free lists, which are the fastest, and large ones in
// a heap of mapped pages, which wastes the least. Each of the two learns how much to keep; see core/retention.h.
#pragma once

#include <cstdint>

#include "core/free_lists.h"
#include "core/retention.h"
#include "core/segment_heap.h"

namespace astern::memory {

/// Not thread-safe.
class CpuPool {
 public:
  CpuPool();
  CpuPool(const CpuPool&) = delete;
  CpuPool& operator=(const CpuPool&) = delete;
  ~CpuPool() { empty(); }

  /// Returns null if the system has no room, even after the pool is emptied.
  void* take(int64_t bytes);
  void give_back(void* data, int64_t bytes) noexcept;

  /// Releases all that is cached, and forgets what it has learnt.
  void empty();

  int64_t cached_bytes() const { return small_.cache.cached_bytes() + large_.cache.cached_bytes(); }
  /// How many requests have gone to the system.
  int64_t misses() const { return misses_; }

 private:
  template <class Cache>
  struct Tier {
    Cache cache;
    Retention retention = {};
  };

  template <class Cache>
  void* take_from(Tier<Cache>& tier, int64_t bytes);
  template <class Cache>
  void* allocate_in(Tier<Cache>& tier, int64_t bytes);
  template <class Cache>
  void give_back_to(Tier<Cache>& tier, void* data, int64_t bytes);
  template <class Cache>
  void sweep(Tier<Cache>& tier);

  Tier<FreeLists> small_;
  Tier<SegmentHeap> large_;
  int64_t now_ = 0;  // The number of requests so far.
  int64_t misses_ = 0;
};

}  // namespace astern::memory
