// Parallel loops, through which all kernels reach other threads. A share is the part of a loop that one thread runs.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// Returns `get_num_threads()`, except that it is 1 in a forked child, which has no workers, and on the background
/// thread, which must leave the workers to others.
int usable_threads();

/// Runs `task(0)` to `task(count - 1)` on at most `threads` threads, the caller's among them, and waits. Each thread
/// takes consecutive tasks. If tasks throw, the exception of the one with the lowest number is passed on.
void parallel_for(int64_t count, int64_t threads, FunctionRef<void(int64_t)> task);

/// As `parallel_for` on all usable threads, for tasks that differ a lot in length: each thread takes the next task when
/// it is free. If several throw, any one's exception is passed on.
void parallel_for_uneven(int64_t count, FunctionRef<void(int64_t)> task);

}  // namespace astern::kernels::cpu
