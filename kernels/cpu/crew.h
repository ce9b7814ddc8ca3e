// A step launches hundreds of kernels of a few microseconds, and handing each to TBB's scheduler would cost as much
// again. So TBB's workers stay a moment after a share, and watch a mailbox for the next.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// Runs `share(0)` to `share(count - 1)`, which must not throw, side by side, and waits. Each goes to the same thread
/// as last time if it can, and the caller does those that no helper takes up. Returns false, having done nothing, if
/// the crew is busy.
bool run_on_crew(int64_t count, FunctionRef<void(int64_t)> share);

}  // namespace astern::kernels::cpu
