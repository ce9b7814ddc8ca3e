#include "core/cpu_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <type_traits>

namespace astern::memory {
namespace {

// AddressSanitizer sees an overrun, or a use after free, only if each block comes from `malloc` and goes straight back.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kIsBypassed = true;
#else
constexpr bool kIsBypassed = false;
#endif

int64_t in_whole_pages(int64_t bytes) {
  const int64_t page = getpagesize();
  return (size_class(bytes).bytes + page - 1) & -page;
}

void* map_pages(int64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return data == MAP_FAILED ? nullptr : data;
}

}  // namespace

CpuPool::CpuPool() : large_{SegmentHeap({in_whole_pages, map_pages, munmap, /*releases_parts=*/true})} {}

void* CpuPool::take(int64_t bytes) {
  if (kIsBypassed) return std::aligned_alloc(kAlignment, size_class(bytes).bytes);
  ++now_;
  void* data = bytes <= FreeLists::kMostBytes ? take_from(small_, bytes) : take_from(large_, bytes);
  if (small_.retention.is_sweep_due(now_)) sweep(small_);
  if (large_.retention.is_sweep_due(now_)) sweep(large_);
  return data;
}

void CpuPool::give_back(void* data, int64_t bytes) noexcept {
  if (kIsBypassed) return std::free(data);
  bytes <= FreeLists::kMostBytes ? give_back_to(small_, data, bytes) : give_back_to(large_, data, bytes);
}

void CpuPool::empty() {
  large_.cache.release_all();
  small_.cache.release_all();
  small_.retention = large_.retention = {};
  now_ = 0;
}

template <class Cache>
void* CpuPool::take_from(Tier<Cache>& tier, int64_t bytes) {
  void* data = tier.cache.reuse(bytes);
  return data != nullptr ? data : allocate_in(tier, bytes);
}

template <class Cache>
void* CpuPool::allocate_in(Tier<Cache>& tier, int64_t bytes) {
  ++misses_;
  const bool is_refault = tier.retention.note_miss(size_class(bytes).bytes, now_);
  if constexpr (std::is_same_v<Cache, SegmentHeap>) {
    // After a refault (see core/retention.h) the program is returning to an earlier peak, so it is in a loop that will
    // want the free blocks again, and they are kept. The exception is when they hold more than twice the bytes in use,
    // which no loop needs.
    const bool will_be_reused = is_refault && tier.cache.cached_bytes() <= 2 * (tier.cache.live_bytes() + bytes);
    if (!will_be_reused) tier.cache.release_if_outgrown_by(bytes);
  }
  if (void* data = tier.cache.allocate(bytes)) return data;
  empty();
  return tier.cache.allocate(bytes);
}

template <class Cache>
void CpuPool::give_back_to(Tier<Cache>& tier, void* data, int64_t bytes) {
  const int64_t released = tier.cache.give_back(data, bytes, tier.retention.budget());
  if (released > 0) tier.retention.note_release(released, now_);
}

template <class Cache>
void CpuPool::sweep(Tier<Cache>& tier) {
  if (tier.retention.sweep(tier.cache.idle_bytes(), now_)) tier.cache.release_idle();
  tier.cache.mark_idle();
}

}  // namespace astern::memory
