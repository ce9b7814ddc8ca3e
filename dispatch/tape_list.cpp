#include "dispatch/tape_list.h"

#include <pthread.h>

#include <list>

namespace astern::dispatch {
namespace {

std::atomic<Tape*> first_tape = nullptr;
constinit Lock growth_lock;  // Held to add a tape, and across `fork`.
std::list<RecursiveLock::Guard>* held_across_fork = nullptr;

}  // namespace

Tape& TapeList::take() {
  for (Tape* tape = first_tape; tape != nullptr; tape = tape->next_) {
    if (!tape->is_taken_.load(std::memory_order_relaxed) && !tape->is_taken_.exchange(true)) return *tape;
  }
  // Registered after the handlers of core/fork, and so run before them: a flush needs the locks that those take.
  [[maybe_unused]] static const int kWatchesFork = pthread_atfork(lock_all, unlock_all, unlock_all);
  auto* tape = new Tape;
  const std::lock_guard lock(growth_lock);
  tape->next_ = first_tape;
  first_tape = tape;
  return *tape;
}

void TapeList::for_each(FunctionRef<void(Tape&)> visit) {
  for (Tape* tape = first_tape; tape != nullptr; tape = tape->next_) visit(*tape);
}

void TapeList::lock_all() {
  growth_lock.lock();
  held_across_fork = new std::list<RecursiveLock::Guard>;
  for_each([](Tape& tape) { held_across_fork->emplace_back(tape.lock_); });
}

void TapeList::unlock_all() {
  delete held_across_fork;
  growth_lock.unlock();
}

}  // namespace astern::dispatch
