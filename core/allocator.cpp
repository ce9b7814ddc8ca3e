#include "core/allocator.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "astern/core/memory.h"
#include "core/check.h"
#include "core/cpu_pool.h"
#include "core/fork.h"
#include "core/gpu_pool.h"
#include "core/limits.h"
#include "core/small_objects.h"

namespace astern::memory {
namespace {

// The CPU's pool, and the statistics of all devices. They share a mutex, so that allocating on the CPU takes only one
// lock.
struct HostAllocator {
  HostAllocator() { hold_across_fork(mutex); }

  // `bytes` is negative for a block that is freed.
  void count(int64_t bytes) {
    stats.allocations += bytes > 0 ? 1 : 0;
    stats.live_bytes += bytes;
    stats.peak_bytes = std::max(stats.peak_bytes, stats.live_bytes);
  }

  std::mutex mutex;
  CpuPool pool;
  Stats stats;
};

// Never destroyed, since static tensors may outlive any other static.
HostAllocator& host_allocator() {
  static HostAllocator& instance = *new HostAllocator;
  return instance;
}

}  // namespace

Block::Block(int64_t bytes, Device device, bool is_fresh) : bytes_(bytes), device_(device) {
  if (bytes > kMostBytes) fail("out of memory: {} bytes are too many for a tensor; the limit is {}", bytes, kMostBytes);
  if (bytes == 0) return;
  if (!device.is_cpu()) data_ = take_from_gpu(device, bytes, is_fresh);
  HostAllocator& host = host_allocator();
  const std::lock_guard lock(host.mutex);
  if (device.is_cpu()) data_ = host.pool.take(bytes);
  if (data_ == nullptr) {
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes, with {} in use by tensors", bytes,
                                  host.stats.live_bytes));
  }
  host.count(bytes);
}

Block::~Block() {
  if (data_ == nullptr) return;
  if (!device_.is_cpu()) give_back_to_gpu(device_, data_, bytes_);
  HostAllocator& host = host_allocator();
  const std::lock_guard lock(host.mutex);
  if (device_.is_cpu()) host.pool.give_back(data_, bytes_);
  host.count(-bytes_);
}

void Block::swap(Block& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  std::swap(device_, other.device_);
}

Stats stats() {
  const int64_t cached_on_gpus = bytes_cached_on_gpus();
  HostAllocator& host = host_allocator();
  const std::lock_guard lock(host.mutex);
  Stats snapshot = host.stats;
  snapshot.cached_bytes = host.pool.cached_bytes() + cached_on_gpus;
  return snapshot;
}

void reset_peak() {
  HostAllocator& host = host_allocator();
  const std::lock_guard lock(host.mutex);
  host.stats.peak_bytes = host.stats.live_bytes;
}

void empty_cache() {
  release_small_objects();
  empty_gpu_caches();
  HostAllocator& host = host_allocator();
  const std::lock_guard lock(host.mutex);
  host.pool.empty();
}

}  // namespace astern::memory
