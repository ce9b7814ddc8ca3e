// One thread for work that nobody waits for. It exists only while there is such work.
#pragma once

#include <functional>

namespace astern {

/// Queues a job. Jobs run in order, and must not throw. Returns false if the thread cannot be started, or the process
/// is exiting. At exit the process waits for the job that has begun, and drops the rest; a forked child drops them all.
bool run_in_background(std::function<void()> job);

bool is_background_thread();

}  // namespace astern
