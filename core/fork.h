#pragma once

#include <mutex>

namespace astern {

/// Whether this process was forked from the one that loaded the library, and so has lost its worker threads.
bool is_forked_child();

/// Makes `fork` wait until `mutex` is free, so that the child never inherits it locked. The mutex must never be
/// destroyed, and no other such mutex may be taken while it is held.
void hold_across_fork(std::mutex& mutex);

}  // namespace astern
