#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace astern::memory {

/// Process-wide counts of the memory that holds tensors and programs' intermediates, on all devices.
struct Stats {
  int64_t allocations = 0;  ///< Blocks handed out so far, recycled ones included.
  int64_t live_bytes = 0;   ///< Bytes asked for and not yet given back.
  int64_t peak_bytes = 0;   ///< The most that `live_bytes` has been since `reset_peak`.
};

/// A snapshot. Any thread may take one.
Stats stats();

/// Sets `peak_bytes` to `live_bytes`.
void reset_peak();

}  // namespace astern::memory
#pragma GCC visibility pop
