// Parallel loops, through which all kernels reach other threads. A share is the part of a loop that one thread runs.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// Returns `get_num_threads()`, except that it is 1 within a share, in a forked child, which has no workers, and on the
/// background thread, which must leave the workers to others.
int usable_threads();

/// How many threads a kernel should use for that many multiply-adds.
int64_t threads_for_products(double multiply_adds);

/// Runs `task(0)` to `task(count - 1)` on at most `threads` threads, the caller's among them, and waits. Each thread
/// starts on consecutive tasks of its own, and then helps the others with theirs. If tasks throw, the exception of the
/// one with the lowest number is passed on.
void parallel_for(int64_t count, int64_t threads, FunctionRef<void(int64_t)> task);

/// The same, for tasks that keep something from one to the next. Tasks with one `share`, which is below `threads`,
/// never run at the same time.
void parallel_for_by_share(int64_t count, int64_t threads, FunctionRef<void(int64_t task, int64_t share)> task);

/// The same, but the tasks start in the order of their numbers. That suits tasks that differ a lot in length, and lets
/// a task wait for an earlier one.
void parallel_for_in_order(int64_t count, int64_t threads, FunctionRef<void(int64_t task, int64_t share)> task);

}  // namespace astern::kernels::cpu
