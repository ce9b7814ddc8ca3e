// One thread for work that nobody waits for. It exists only while there is such work.
#pragma once

#include <functional>

namespace astern {

/// Jobs run in order, and must not throw. Returns false if there can be no thread. When the process exits it waits for
/// the job that has begun, and drops the rest; a forked child drops them all.
bool run_in_background(std::function<void()> job);

bool is_background_thread();

}  // namespace astern
