#include "astern/core/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "core/check.h"
#include "core/cpu_quota.h"
#include "core/environment.h"
#include "core/limits.h"

namespace astern {
namespace {

std::atomic<int> interop_threads = 1;

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int default_thread_count() {
  if (const std::optional<int> count = environment::count("ASTERN_NUM_THREADS", kMostThreads)) return *count;
  if (const std::optional<int> count = environment::first_count("OMP_NUM_THREADS", kMostThreads)) return *count;
  const double cores = usable_cores();
  return static_cast<int>(std::min(cores, std::ceil(cpu_quota().value_or(cores))));
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

}  // namespace

int get_num_threads() { return thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int count) {
  if (count < 1 || count > kMostThreads) fail("set_num_threads: expected 1 to {}, got {}", kMostThreads, count);
  thread_count() = count;
}

int get_num_interop_threads() { return interop_threads; }

void set_num_interop_threads(int count) {
  if (count < 1 || count > kMostThreads)
    fail("set_num_interop_threads: the count must be from 1 to {}, but is {}", kMostThreads, count);
  interop_threads = count;
}

}  // namespace astern
