// The process-wide cache of programs, and the counts that `cache::stats()` reports.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "cache/lru.h"

namespace astern::cache {

Lru& programs();

struct Counters {
  std::atomic<int64_t> hits, misses, fallbacks, kernels_compiled, kernels_loaded;
  std::atomic<int64_t> clearings;  // How often `cache::clear()` has been called.
  std::atomic<int64_t> widenings;  // How often a program has been replaced by one with more offsets as inputs.
};
Counters& counters();

void count_compiled_kernel();
void count_loaded_kernel();

/// The kernels that one thread has counted as compiled and as loaded, since the thread began.
struct KernelCounts {
  int64_t compiled = 0, loaded = 0;
};
KernelCounts kernels_of_this_thread();

void set_last_miss(std::string line);

}  // namespace astern::cache
