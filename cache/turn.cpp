#include "cache/turn.h"

#include <unistd.h>

#include <chrono>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "core/fork.h"
#include "core/stopwatch.h"

namespace astern::cache {
namespace {

constexpr double kLongestWait = 2000;  // Milliseconds.

struct Turns {
  Turns() { hold_across_fork(mutex); }

  std::mutex mutex;
  // The hashes that are locked. Each is paired with the process's id, since a forked child lacks the threads that held
  // them.
  std::set<std::pair<pid_t, uint64_t>> taken;
};

Turns& turns() {
  static Turns& instance = *new Turns;
  return instance;
}

thread_local bool has_turn = false;

}  // namespace

Turn::Turn(uint64_t hash) {
  if (has_turn) return;
  const auto try_to_take = [&] {
    const std::lock_guard lock(turns().mutex);
    return turns().taken.emplace(getpid(), hash).second;
  };
  // Polled, since a condition variable does not survive a fork.
  for (const Stopwatch watch; !try_to_take(); std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    if (watch.milliseconds() > kLongestWait) return;
  }
  hash_ = hash;
  has_turn = true;
}

Turn::~Turn() {
  if (!hash_) return;
  has_turn = false;
  const std::lock_guard lock(turns().mutex);
  turns().taken.erase({getpid(), *hash_});
}

}  // namespace astern::cache
