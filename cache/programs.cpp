#include "cache/programs.h"

#include "astern/cache/cache.h"
#include "core/check.h"
#include "core/per_thread.h"
#include "core/printable.h"

namespace astern::cache {
namespace {

constexpr int64_t kDefaultCapacity = 1024;

Counters counts;
thread_local KernelCounts own_kernels;

struct LatestMiss {
  std::string line;
};

}  // namespace

Lru& programs() {
  static Lru& instance = *new Lru(kDefaultCapacity);
  return instance;
}

Counters& counters() { return counts; }

void count_compiled_kernel() {
  ++counts.kernels_compiled;
  ++own_kernels.compiled;
}

void count_loaded_kernel() {
  ++counts.kernels_loaded;
  ++own_kernels.loaded;
}

KernelCounts kernels_of_this_thread() { return own_kernels; }

Stats stats() {
  return {.hits = counts.hits,
          .misses = counts.misses,
          .fallbacks = counts.fallbacks,
          .evictions = programs().evictions(),
          .entries = programs().size(),
          .kernels_compiled = counts.kernels_compiled,
          .kernels_loaded = counts.kernels_loaded};
}

void clear() {
  programs().clear();
  ++counts.clearings;
  counts.hits = counts.misses = counts.fallbacks = counts.kernels_compiled = counts.kernels_loaded = 0;
}

void set_capacity(int64_t programs) {
  if (programs < 0) fail("cache::set_capacity: expected 0 or more programs, got {}", programs);
  cache::programs().set_capacity(programs);
}

std::string last_miss() { return printable(per_thread<LatestMiss>().line); }
void set_last_miss(std::string line) { per_thread<LatestMiss>().line = std::move(line); }

}  // namespace astern::cache
