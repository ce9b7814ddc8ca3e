// Runs the threads of one block at a time. A thread runs until it waits or ends, and only one that waits keeps a fiber.
// Threads that were woken last run first, so one warp gets as far ahead of the others as the barriers allow.
#pragma once

#include <cstdint>

namespace emulator::scheduler {

/// The running thread's number within its block.
int current_thread();
int thread_count();

/// Returns when the running thread has been woken, which may have happened already.
void suspend();

/// These let threads run again, in a scrambled order.
void wake_lanes(int warp, uint32_t lanes);
void wake_block();

}  // namespace emulator::scheduler
