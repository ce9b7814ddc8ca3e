// The driver and NVIDIA's libraries take a GPU's memory behind the cache's back, mostly to load a kernel at its first
// launch. Each such call goes through one of these. They reach the cache by the public API, as the MPI library must.
#pragma once

#include "astern/core/cuda.h"
#include "core/check.h"
#include "core/cuda/driver.h"

namespace astern::cuda {

/// For a call that does no harm if it is repeated. If it throws a `Failure`, the caches are emptied, and it is made
/// once more. A library that reports a full GPU under several statuses needs `Error` there.
template <class Failure = OutOfMemory, class Call>
auto with_room(const Call& call) {
  try {
    return call();
  } catch (const Failure&) {
    empty_cache();
    return call();
  }
}

/// What the driver has left to allocate. Asking is too slow to come before every launch.
inline int64_t free_bytes(const Gpu& gpu) {
  const OnGpu on(gpu);
  size_t free = 0, total = 0;
  ASTERN_CALL(driver(), cuMemGetInfo, &free, &total);
  return static_cast<int64_t>(free);
}

/// Comes before a call that cannot be repeated. It empties the caches if little memory is left beside them.
inline void make_room(const Gpu& gpu) {
  constexpr int64_t kRoomBytes = int64_t{512} << 20;  // For a library's code and buffers.
  if (free_bytes(gpu) < kRoomBytes) empty_cache();
}

}  // namespace astern::cuda
