// The driver and NVIDIA's libraries allocate GPU memory for themselves, mostly to load a kernel at its first launch,
// and can fail because the caching allocator holds it all. Each such call goes through one of these functions, which
// empty the cache when that is needed. They do so through the public API, since the MPI library uses them too.
#pragma once

#include "astern/core/cuda.h"
#include "core/check.h"
#include "core/cuda/driver.h"

namespace astern::cuda {

/// Makes a call that is safe to repeat. If it throws a `Failure`, the caches are emptied and the call is made once
/// more. Use `Error` as the `Failure` for a library that reports a full GPU under several statuses.
template <class Failure = OutOfMemory, class Call>
auto retry_with_empty_cache(const Call& call) {
  try {
    return call();
  } catch (const Failure&) {
    empty_cache();
    return call();
  }
}

/// The bytes that the driver has left to allocate. The query is too slow to make before every launch.
inline int64_t free_bytes(const Gpu& gpu) {
  const OnGpu on(gpu);
  size_t free = 0, total = 0;
  ASTERN_CALL(driver(), cuMemGetInfo, &free, &total);
  return static_cast<int64_t>(free);
}

/// Empties the caches if the driver has little memory left. Use it before a call that cannot be repeated.
inline void empty_cache_if_low(const Gpu& gpu) {
  constexpr int64_t kRoomBytes = int64_t{512} << 20;  // For a library's code and buffers.
  if (free_bytes(gpu) < kRoomBytes) empty_cache();
}

}  // namespace astern::cuda
