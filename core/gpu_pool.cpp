#include "core/gpu_pool.h"

#include <map>
#include <mutex>

#include "core/check.h"
#include "core/fork.h"
#include "core/gpu.h"
#include "core/segment_heap.h"
#include "core/size_class.h"

namespace astern::memory {
namespace {

// Scalars have a block size of their own. A training loop often keeps one scalar from each step, such as the loss. If
// scalars shared a size class with other tensors, those would get new addresses in each step, and no CUDA graph could
// be replayed.
int64_t block_bytes(int64_t bytes) { return bytes <= 8 ? 8 : size_class(bytes).bytes; }

struct Pools {
  Pools() { hold_across_fork(mutex); }

  SegmentHeap& heap_of(Device device) {
    if (const auto found = heaps.find(device.index()); found != heaps.end()) return found->second;
    SegmentHeap::System driver{block_bytes, [device](int64_t bytes) { return gpu::allocate(device, bytes); },
                               [device](void* data, int64_t /*bytes*/) { gpu::release(device, data); },
                               /*releases_parts=*/false};
    return heaps.try_emplace(device.index(), std::move(driver)).first->second;
  }

  std::mutex mutex;
  std::map<DeviceIndex, SegmentHeap> heaps;
};

// Never destroyed, since static tensors may outlive any other static.
Pools& pools() {
  static Pools& instance = *new Pools;
  return instance;
}

// Returns null if no free block suits the request, and the device has no room for a new segment unless the cache is
// emptied.
void* take_while_keeping_cache(SegmentHeap& heap, int64_t bytes) {
  if (void* data = heap.reuse(bytes)) return data;
  heap.release_if_outgrown_by(bytes);
  if (void* data = heap.allocate(bytes)) return data;
  return heap.reuse(bytes);  // The heap now knows that the device is full, and may split a block.
}

}  // namespace

void* take_from_gpu(Device device, int64_t bytes, bool is_fresh) {
  const std::lock_guard lock(pools().mutex);
  SegmentHeap& heap = pools().heap_of(device);
  if (void* data = is_fresh ? heap.allocate(bytes) : take_while_keeping_cache(heap, bytes)) return data;
  heap.release_all();
  if (void* data = heap.allocate(bytes)) return data;
  if (void* data = heap.reuse_any(bytes)) return data;
  throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes on {}, with {} in use by tensors", bytes,
                                device, heap.live_bytes()));
}

void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept {
  const std::lock_guard lock(pools().mutex);
  pools().heap_of(device).give_back(data, bytes);
}

int64_t bytes_cached_on_gpus() {
  const std::lock_guard lock(pools().mutex);
  int64_t total = 0;
  for (const auto& [index, heap] : pools().heaps) total += heap.cached_bytes();
  return total;
}

void empty_gpu_caches() {
  const std::lock_guard lock(pools().mutex);
  for (auto& [index, heap] : pools().heaps) heap.release_all();
}

}  // namespace astern::memory
