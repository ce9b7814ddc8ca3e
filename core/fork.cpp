#include "core/fork.h"

#include <pthread.h>

#include <chrono>
#include <thread>
#include <vector>

namespace astern {

constinit std::atomic<int> fork_depth = 0;

namespace {

// These variables are constant-initialised rather than local statics, since initialising a local static calls
// `block_fork`.
constinit std::mutex list_mutex;
constinit std::vector<std::mutex*>* mutexes = nullptr;

constinit std::mutex blocks_mutex;  // Held to raise `blocks`.
constinit std::atomic<int> blocks = 0;
constinit thread_local int own_blocks = 0;

// Waits are polled, since a condition variable does not survive a fork.
void nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

bool is_blocked() { return blocks > own_blocks; }

void lock_all() {
  list_mutex.lock();
  if (mutexes != nullptr) {
    for (std::mutex* mutex : *mutexes) mutex->lock();
  }
  blocks_mutex.lock();
}

void unlock_all() {
  blocks_mutex.unlock();
  if (mutexes != nullptr) {
    for (std::mutex* mutex : *mutexes) mutex->unlock();
  }
  list_mutex.unlock();
}

// A thread that blocks `fork` may need one of the mutexes, so none is held while waiting for it.
void prepare() {
  for (lock_all(); is_blocked(); lock_all()) {
    unlock_all();
    while (is_blocked()) nap();
  }
}

void enter_child() {
  ++fork_depth;
  unlock_all();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(prepare, unlock_all, enter_child);

}  // namespace

void hold_across_fork(std::mutex& mutex) {
  const std::lock_guard lock(list_mutex);
  if (mutexes == nullptr) mutexes = new std::vector<std::mutex*>;
  mutexes->push_back(&mutex);
}

void block_fork() {
  const std::lock_guard lock(blocks_mutex);
  ++blocks;
  ++own_blocks;
}

void unblock_fork() {
  --own_blocks;
  --blocks;
}

}  // namespace astern
