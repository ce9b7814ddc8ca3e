#include "cache/turn.h"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "core/fork.h"

namespace astern::cache {
namespace {

struct Turns {
  Turns() { hold_across_fork(mutex); }

  std::mutex mutex;
  std::set<std::pair<pid_t, uint64_t>>
      taken;  // With the process, since a forked child lacks the threads that had them.
  std::atomic<int> num_ended = 0;
};

Turns& turns() {
  static Turns& instance = *new Turns;
  return instance;
}

thread_local bool has_turn = false;

}  // namespace

Turn::Turn(uint64_t hash) {
  if (has_turn) return;
  std::unique_lock lock(turns().mutex);
  while (!turns().taken.emplace(getpid(), hash).second) {
    const int ended = turns().num_ended;
    lock.unlock();
    turns().num_ended.wait(ended);
    lock.lock();
  }
  hash_ = hash;
  has_turn = true;
}

Turn::~Turn() {
  if (!hash_) return;
  has_turn = false;
  const std::lock_guard lock(turns().mutex);
  turns().taken.erase({getpid(), *hash_});
  ++turns().num_ended;
  turns().num_ended.notify_all();
}

}  // namespace astern::cache
