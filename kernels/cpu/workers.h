// All that the library asks of TBB.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::cpu {

/// How many threads the caller's arena allows, the caller included.
int most_workers();

/// Asks a worker to call `job(argument)` at some later time. The job must not throw. Returns false if it cannot be
/// queued.
bool send_worker(void (*job)(void*), void* argument) noexcept;

/// Runs `share(0)` to `share(count - 1)`, which must not throw, as tasks in the caller's arena, and waits.
void run_as_tasks(int64_t count, FunctionRef<void(int64_t)> share);

}  // namespace astern::kernels::cpu
