// Where the threads of a block meet: __syncthreads, __syncwarp, shuffles and votes.
#pragma once

#include <cstdint>

namespace emulator::barriers {

/// The lanes of a warp that exist. Only the last warp of a block can lack some.
uint32_t lanes_of(int warp);

/// A block is about to start.
void reset();

/// The running thread has returned from the kernel.
void leave();

/// Some threads wait, and none can run.
[[noreturn]] void report_deadlock();

}  // namespace emulator::barriers
