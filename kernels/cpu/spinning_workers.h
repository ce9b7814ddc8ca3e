// A training step launches hundreds of kernels of a few microseconds, and handing each to TBB's scheduler would cost as
// much again. So after a worker has run its share of a kernel, it spins for a moment on a mailbox of its own, where the
// next share can be posted without the scheduler.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// Runs `share(0)` to `share(count - 1)`, which must not throw, in parallel, and waits for them. Each share goes to the
/// same thread as last time if it can, and the caller runs those that no worker takes up. Returns false, having done
/// nothing, if another call is using the workers.
bool run_on_spinning_workers(int64_t count, FunctionRef<void(int64_t)> share);

}  // namespace astern::kernels::cpu
