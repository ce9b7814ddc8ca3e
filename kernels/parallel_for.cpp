#include "astern/kernels/parallel_for.h"

#include <algorithm>

#include "core/check.h"
#include "core/scoped_value.h"
#include "kernels/cpu/parallel.h"

namespace astern {
namespace {

thread_local int current_run = -1;

}  // namespace

void parallel_for(int64_t begin, int64_t end, int64_t grain_size, const std::function<void(int64_t, int64_t)>& body) {
  if (grain_size < 0) fail("parallel_for: the grain size must not be negative, but is {}", grain_size);
  if (begin >= end) return;
  const uint64_t count = static_cast<uint64_t>(end) - static_cast<uint64_t>(begin);
  const auto runs = static_cast<int64_t>(
      std::min<uint64_t>(count / std::max<int64_t>(grain_size, 1), kernels::cpu::usable_threads()));
  if (runs <= 1) return body(begin, end);
  const auto start = [&](uint64_t run) {
    return static_cast<int64_t>(begin + count / runs * run + std::min(run, count % runs));
  };
  kernels::cpu::parallel_for(runs, runs, [&](int64_t run) {
    const ScopedValue number(current_run, static_cast<int>(run));
    body(start(run), start(run + 1));
  });
}

int get_thread_num() { return std::max(current_run, 0); }
bool in_parallel_region() { return current_run >= 0; }

}  // namespace astern
