// The cache behind a `Block` on a GPU: a `SegmentHeap` for each device. A block is reused with no wait, since all work
// on a GPU is in one stream.
#pragma once

#include <cstdint>

#include "astern/core/device.h"
#include "core/check.h"

namespace astern::memory {

/// Throws `OutOfMemory` if the device has no room, even after its cache is emptied.
void* take_from_gpu(Device device, int64_t bytes, bool is_fresh);
void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept;

int64_t bytes_cached_on_gpus();
void empty_gpu_caches();

// The driver and NVIDIA's libraries take a GPU's memory behind the cache's back, mostly to load a kernel at its first
// launch. Each such call goes through one of the following.

/// For a call that does no harm if it is repeated. If it throws a `Failure`, the caches are emptied, and it is made
/// once more. A library that reports a full GPU under several statuses needs `Error` there.
template <class Failure = OutOfMemory, class Call>
auto with_room(const Call& call) {
  try {
    return call();
  } catch (const Failure&) {
    empty_gpu_caches();
    return call();
  }
}

/// Comes before a call that cannot be repeated. It empties the device's cache if little memory is left beside that. It
/// asks the driver, and so is too slow to come before every launch.
void make_room(Device device);

}  // namespace astern::memory
