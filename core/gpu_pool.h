#pragma once

#include <cstdint>

#include "astern/core/device.h"
#include "core/function_ref.h"

namespace astern::memory {

/// The cache behind a `Block` on a GPU. Sizes are those of the allocator's classes.
void* take_from_gpu(Device device, int64_t bytes, bool is_fresh);
void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept;

void empty_gpu_caches();

/// For a call that takes a GPU's memory behind the cache's back. If it throws `OutOfMemory`, the caches are emptied,
/// and it is made once more.
void with_room(FunctionRef<void()> call);

}  // namespace astern::memory
