#include "cache/key_lock.h"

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

struct HeldKeys {
  HeldKeys() { hold_across_fork(mutex); }

  std::mutex mutex;
  // The hashes that are locked. Each is paired with the process's id, since a forked child lacks the threads that held
  // them.
  std::set<std::pair<pid_t, uint64_t>> taken;
};

HeldKeys& held_keys() {
  static HeldKeys& instance = *new HeldKeys;
  return instance;
}

thread_local bool holds_a_key = false;

}  // namespace

KeyLock::KeyLock(uint64_t hash) {
  if (holds_a_key) return;
  const auto try_to_take = [&] {
    const std::lock_guard lock(held_keys().mutex);
    return held_keys().taken.emplace(getpid(), hash).second;
  };
  // Polled, since a condition variable does not survive a fork.
  for (const Stopwatch watch; !try_to_take(); std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    if (watch.milliseconds() > kLongestWait) return;
  }
  hash_ = hash;
  holds_a_key = true;
}

KeyLock::~KeyLock() {
  if (!hash_) return;
  holds_a_key = false;
  const std::lock_guard lock(held_keys().mutex);
  held_keys().taken.erase({getpid(), *hash_});
}

}  // namespace astern::cache
