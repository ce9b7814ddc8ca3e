#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace astern::memory {

/// Process-wide counts of the memory that holds tensors and programs' intermediates, on all devices.
struct Stats {
  int64_t allocations = 0;   ///< Blocks handed out so far, recycled ones included.
  int64_t live_bytes = 0;    ///< Bytes asked for and not yet given back.
  int64_t peak_bytes = 0;    ///< The most that `live_bytes` has been since `reset_peak`.
  int64_t cached_bytes = 0;  ///< Bytes that were freed, and are kept for reuse.
};

/// Returns a snapshot of the counts. Any thread may call it.
Stats stats();

/// Sets `peak_bytes` to `live_bytes`.
void reset_peak();

/// Gives the cached memory back to the system, on every device, after waiting for the GPUs that have any. A free block
/// stays cached only if it shares one of the driver's allocations with a live tensor. The next few steps allocate
/// afresh.
void empty_cache();

}  // namespace astern::memory
#pragma GCC visibility pop
