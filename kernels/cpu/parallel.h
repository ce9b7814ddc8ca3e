// The one door to other threads.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// `get_num_threads()`, or 1 in a forked child and in the background, which must leave the workers to others.
int usable_threads();

/// Runs `task(0)` to `task(count - 1)` on at most `threads` threads, the caller's among them, and waits. Each thread
/// takes a run of neighbours. If tasks throw, the first one's exception is passed on.
void parallel_for(int64_t count, int64_t threads, FunctionRef<void(int64_t)> task);

/// The same on all threads, for tasks that differ a lot in length: each thread takes the next when it is free. If
/// several throw, any one's exception is passed on.
void parallel_for_uneven(int64_t count, FunctionRef<void(int64_t)> task);

}  // namespace astern::kernels::cpu
