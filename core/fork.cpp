#include "core/fork.h"

#include <pthread.h>

#include <atomic>
#include <vector>

namespace astern {
namespace {

std::atomic<bool> forked = false;

struct Held {
  std::mutex mutex;
  std::vector<std::mutex*> others;
};

Held& held() {
  static Held& instance = *new Held;
  return instance;
}

void lock_all() {
  held().mutex.lock();
  for (std::mutex* mutex : held().others) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : held().others) mutex->unlock();
  held().mutex.unlock();
}

void enter_child() {
  forked = true;
  unlock_all();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(lock_all, unlock_all, enter_child);

}  // namespace

bool is_forked_child() { return forked.load(std::memory_order_relaxed); }

void hold_across_fork(std::mutex& mutex) {
  const std::lock_guard lock(held().mutex);
  held().others.push_back(&mutex);
}

}  // namespace astern
