#include "core/background.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/fork.h"

namespace astern {
namespace {

thread_local bool is_worker = false;

class Queue {
 public:
  static Queue& get() {
    static Queue& instance = *new Queue;
    return instance;
  }

  bool add(std::function<void()> job) {
    Jobs inherited;
    const std::lock_guard lock(mutex_);
    if (is_closed_) return false;
    if (working_in_ != getpid()) {
      inherited.swap(jobs_);
      if (!start_thread()) return false;
    }
    jobs_.push_back(std::move(job));
    return true;
  }

  void close() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    if (!is_worker) working_in_.wait(getpid());
  }

 private:
  using Jobs = std::list<std::function<void()>>;  // They hold the user's objects, and so die outside the lock.

  Queue() {
    hold_across_fork(mutex_);
    std::atexit([] { get().close(); });
  }

  bool start_thread() {
    try {
      std::thread([this] { work(); }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    working_in_ = getpid();
    return true;
  }

  void work() {
    is_worker = true;
    for (Jobs next; take(next); next.clear()) next.front()();
    working_in_.notify_all();
  }

  bool take(Jobs& next) {
    const std::lock_guard lock(mutex_);
    if (is_closed_ || jobs_.empty()) {
      working_in_ = 0;
      return false;
    }
    next.splice(next.end(), jobs_, jobs_.begin());
    return true;
  }

  std::mutex mutex_;
  Jobs jobs_;
  std::atomic<pid_t> working_in_ = 0;  // The process in which the thread runs, if it does.
  bool is_closed_ = false;
};

// A job may use statics that are younger than any exit handler of ours, and so die before that runs. The objects of the
// thread that exits die earlier still.
struct ExitWatch {
  ~ExitWatch() {
    if (gettid() == getpid()) Queue::get().close();
  }
};

[[maybe_unused]] const bool kWatchesExit = [] {
  thread_local const ExitWatch watch;
  return true;
}();

}  // namespace

bool run_in_background(std::function<void()> job) { return Queue::get().add(std::move(job)); }

bool is_background_thread() { return is_worker; }

}  // namespace astern
