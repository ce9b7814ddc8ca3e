#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern::memory {

/// The cache behind a `Block` on a GPU. Sizes are those of the allocator's classes.
void* take_from_gpu(Device device, int64_t bytes, bool is_fresh);
void give_back_to_gpu(Device device, void* data, int64_t bytes) noexcept;

}  // namespace astern::memory
