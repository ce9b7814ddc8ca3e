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

class BackgroundQueue {
 public:
  static BackgroundQueue& get() {
    static BackgroundQueue& instance = *new BackgroundQueue;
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
  // Jobs hold the user's objects, so they are destroyed only while the mutex is not held.
  using Jobs = std::list<std::function<void()>>;

  BackgroundQueue() {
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
  std::atomic<pid_t> working_in_ = 0;  // The process in which the thread is running, or 0.
  bool is_closed_ = false;
};

// Closes the queue as soon as the main thread begins to exit. An exit handler could be too late, since a job may use
// statics that were made after the handler was registered, and so are destroyed before it runs. The exiting thread's
// thread-locals are destroyed before any static.
struct ExitWatch {
  ~ExitWatch() {
    if (gettid() == getpid()) BackgroundQueue::get().close();
  }
};

[[maybe_unused]] const bool kWatchesExit = [] {
  thread_local const ExitWatch watch;
  return true;
}();

}  // namespace

bool run_in_background(std::function<void()> job) { return BackgroundQueue::get().add(std::move(job)); }

bool is_background_thread() { return is_worker; }

}  // namespace astern
