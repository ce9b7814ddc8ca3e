#pragma once

#include <vector>

#include "core/allocator.h"
#include "core/gpu.h"

namespace astern::test {

/// Leaves less than 1 MiB of a GPU free, with the rest in use or in the allocator's cache.
inline void fill_cache(Device device) {
  std::vector<memory::Block> blocks;
  for (int64_t bytes = int64_t{1} << 30; bytes >= 1 << 19; bytes /= 2) {
    // A real driver does not hand out quite all that it calls free, and nothing here may empty the cache.
    while (void* room = gpu::allocate(device, bytes)) {
      gpu::release(device, room);
      blocks.push_back(memory::Block::fresh(bytes, device));
    }
  }
}

}  // namespace astern::test
