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
};
Counters& counters();

void set_last_miss(std::string line);

}  // namespace astern::cache
