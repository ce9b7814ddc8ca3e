#include "nn/data/workers.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "core/check.h"

namespace astern::data::detail {

Workers::Workers(const FullDataLoaderOptions& options) : options_(options), process_(getpid()) {
  try {
    for (size_t worker = 0; worker < options.workers; ++worker) threads_.emplace_back(&Workers::work, this, worker);
  } catch (const std::exception& error) {
    stop();
    fail("DataLoader: cannot start {} workers: {}", options.workers, error.what());
  }
}

Workers::~Workers() { stop(); }

bool Workers::were_lost_to_fork() const { return getpid() != process_; }

void Workers::submit(Job job) {
  {
    const std::lock_guard lock(mutex_);
    slots_.push_back({std::move(job)});
  }
  job_added_.notify_one();
}

std::shared_ptr<void> Workers::take() {
  // A longer wait would overflow the clock.
  constexpr std::chrono::milliseconds kForEver = std::chrono::years(100);
  std::unique_lock lock(mutex_);
  Slots::iterator done;
  const auto is_ready = [&] {
    done = first_in(Stage::kDone);
    return options_.enforce_ordering ? done == slots_.begin() : done != slots_.end();
  };
  const auto timeout = std::min(options_.timeout.value_or(kForEver), kForEver);
  if (!job_done_.wait_for(lock, timeout, is_ready)) {
    fail("DataLoader: no worker had the next batch ready within the timeout of {} ms", timeout.count());
  }
  Slot slot = std::move(*done);
  slots_.erase(done);
  if (slot.error) throw WorkerException(slot.error);
  return std::move(slot.batch);
}

void Workers::discard() {
  std::unique_lock lock(mutex_);
  slots_.remove_if([](const Slot& slot) { return slot.stage == Stage::kWaiting; });
  job_done_.wait(lock, [&] { return first_in(Stage::kRunning) == slots_.end(); });
  slots_.clear();
}

Workers::Slots::iterator Workers::first_in(Stage stage) { return std::ranges::find(slots_, stage, &Slot::stage); }

void Workers::work(size_t worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    job_added_.wait(lock, [&] { return is_stopping_ || first_in(Stage::kWaiting) != slots_.end(); });
    if (is_stopping_) return;
    Slot& slot = *first_in(Stage::kWaiting);
    slot.stage = Stage::kRunning;
    lock.unlock();
    try {
      slot.batch = slot.job(worker);
    } catch (...) {
      slot.error = std::current_exception();
    }
    lock.lock();
    slot.stage = Stage::kDone;
    job_done_.notify_one();
  }
}

void Workers::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  job_added_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace astern::data::detail
