// ThreadSanitizer cannot see how TBB synchronises its threads. So this file alone is built without the sanitizer, and
// reports each hand-over between threads to it explicitly.
#include "kernels/cpu/workers.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

// These weak symbols are null unless the program has the sanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);

namespace astern::kernels::cpu {
namespace {

void hand_over(void* token) {
  if (__tsan_release != nullptr) __tsan_release(token);
}

void take_over(void* token) {
  if (__tsan_acquire != nullptr) __tsan_acquire(token);
}

}  // namespace

int most_workers() { return tbb::this_task_arena::max_concurrency(); }

bool send_worker(void (*job)(void*), void* argument) noexcept try {
  static tbb::task_arena& arena = *new tbb::task_arena;
  hand_over(argument);
  arena.enqueue([=] {
    take_over(argument);
    job(argument);
  });
  return true;
} catch (...) {
  return false;
}

void run_as_tasks(int64_t count, FunctionRef<void(int64_t)> share) {
  char start = 0, end = 0;
  const auto task = [&](int64_t number) {
    take_over(&start);
    share(number);
    hand_over(&end);
  };
  hand_over(&start);
  // The tasks are isolated in both directions: a waiting caller takes up no task of the application's, and cancelling
  // the application's tasks skips none of these.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(int64_t{0}, count, task, tbb::static_partitioner(), context); });
  take_over(&end);
}

}  // namespace astern::kernels::cpu
