#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "astern/nn/data/loader_base.h"

namespace astern::data::detail {

/// The threads behind a data loader. They are not the kernels' threads, because a job may block on a file or a lock.
/// One thread at a time calls the methods.
class Workers {
 public:
  explicit Workers(const FullDataLoaderOptions& options);
  ~Workers();

  /// Whether this process is a fork of the one that started the threads. If so, no other method may be called, not even
  /// the destructor.
  bool were_lost_to_fork() const;

  void submit(Job job);
  /// The jobs that have been submitted and not taken.
  size_t num_pending() const { return slots_.size(); }
  /// Waits for a pending job's batch, or throws a `WorkerException` in its place. After a timeout the job is still
  /// pending.
  std::shared_ptr<void> take();
  /// Drops all pending jobs, after waiting for those that are already running.
  void discard();

 private:
  enum class Stage : uint8_t { kWaiting, kRunning, kDone };
  struct Slot {
    Job job;
    Stage stage = Stage::kWaiting;
    std::shared_ptr<void> batch = nullptr;
    std::exception_ptr error = nullptr;
  };
  using Slots = std::list<Slot>;

  Slots::iterator first_in(Stage stage);
  void work(size_t worker);
  void stop();

  const FullDataLoaderOptions options_;
  const pid_t process_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable job_added_, job_done_;
  Slots slots_;  // In order of submission. Workers change a slot's members, but never the list.
  bool is_stopping_ = false;
};

}  // namespace astern::data::detail
