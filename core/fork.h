// A forked child has only the thread that called `fork`, so whatever another thread was doing stays half done there.
// The functions here make `fork` wait until no state that the whole process shares is in the middle of a change.
#pragma once

#include <atomic>
#include <mutex>

namespace astern {

/// How many forks lie between the process that loaded the library and this one.
extern std::atomic<int> fork_depth;

/// Whether this process was forked from the one that loaded the library, and so has lost its worker threads.
inline bool is_forked_child() { return fork_depth.load(std::memory_order_relaxed) > 0; }

/// Makes `fork` wait until `mutex` is free, so that the child never inherits it locked. The mutex must never be
/// destroyed, and no other such mutex may be taken while it is held.
void hold_across_fork(std::mutex& mutex);

/// A mutex that is registered with `hold_across_fork`, for use as a static.
class ProcessMutex : public std::mutex {
 public:
  ProcessMutex() { hold_across_fork(*this); }
};

/// Between these two calls, `fork` in another thread waits. They nest, and any mutex may be held or taken meanwhile.
void block_fork();
void unblock_fork();

}  // namespace astern
