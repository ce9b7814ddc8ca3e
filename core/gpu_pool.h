// The cache behind a `Block` on a GPU: a `SegmentHeap` for each device. A block is reused with no wait, since all work
// on a GPU is in one stream.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern::memory {

/// Throws `OutOfMemory` if the device has no room, even after its cache is emptied.
void* take_from_gpu(Device device, int64_t bytes, bool is_fresh);
void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept;

int64_t bytes_cached_on_gpus();
void empty_gpu_caches();

}  // namespace astern::memory
