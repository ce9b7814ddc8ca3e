#include <algorithm>
#include <string>
#include <tuple>

#include "astern/nn/data/loader_base.h"
#include "core/check.h"
#include "core/limits.h"
#include "dispatch/recorder.h"
#include "nn/data/workers.h"

namespace astern::data {
namespace {

std::string describe(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return "nothing";
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "something that is not a std::exception";
  }
}

void refuse_if_traced() { dispatch::forbid_repeating("takes a batch from a data loader; pass it as an argument"); }

}  // namespace

FullDataLoaderOptions::FullDataLoaderOptions(const DataLoaderOptions& options)
    : batch_size(options.batch_size()),
      workers(options.workers()),
      max_jobs(options.max_jobs().value_or(2 * workers)),
      timeout(options.timeout()),
      enforce_ordering(options.enforce_ordering()),
      drop_last(options.drop_last()) {
  if (batch_size == 0) fail("DataLoader: batch_size must be 1 or more, but is 0");
  // The limit on workers is far more than any machine can use. It catches a negative int converted to `size_t`.
  if (workers > size_t{kMostThreads}) fail("DataLoader: workers must be at most {}, but is {}", kMostThreads, workers);
  if (workers > 0 && max_jobs == 0) fail("DataLoader: max_jobs must be 1 or more when there are workers, but is 0");
}

WorkerException::WorkerException(std::exception_ptr original)
    : Error("DataLoader: a worker threw: " + describe(original)), original_exception(std::move(original)) {}

namespace detail {

Loader::Loader(const DataLoaderOptions& options) : options_(options) {}

Loader::~Loader() { join(); }

void Loader::join() {
  forget_workers_lost_to_fork();
  workers_.reset();
}

size_t Loader::start_pass() {
  refuse_if_traced();
  forget_workers_lost_to_fork();
  if (workers_) workers_->discard();
  ++pass_;
  has_run_out_ = false;
  rewind();
  if (options_.workers > 0) {
    if (!workers_) workers_ = std::make_unique<Workers>(options_);
    keep_workers_busy();
  }
  return pass_;
}

std::shared_ptr<void> Loader::next_batch(size_t pass) {
  if (options_.workers == 0) {
    const Job job = next_job();
    return job ? job(0) : nullptr;
  }
  forget_workers_lost_to_fork();
  if (pass != pass_ || !workers_) {
    fail("DataLoader: this iterator's pass was ended by begin(), join() or fork(); call begin() for a new one");
  }
  // Refill the queue, since a job that threw was taken without being replaced.
  keep_workers_busy();
  while (workers_->num_pending() > 0) {
    if (std::shared_ptr<void> batch = workers_->take()) {
      keep_workers_busy();
      return batch;
    }
    // Jobs that were submitted later may have reached the data set sooner, and so still hold batches.
    has_run_out_ = true;
  }
  return nullptr;
}

void Loader::keep_workers_busy() {
  // A stream never runs out of jobs, so it would fill the memory with them if `max_jobs` let it.
  constexpr size_t kMostJobs = size_t{1} << 16;
  while (!has_run_out_ && workers_->num_pending() < std::min(options_.max_jobs, kMostJobs)) {
    Job job = next_job();
    has_run_out_ = !job;
    if (job) workers_->submit(std::move(job));
  }
}

void Loader::forget_workers_lost_to_fork() {
  if (workers_ && workers_->were_lost_to_fork()) std::ignore = workers_.release();
}

bool Cursor::is_at_end(Cursor* cursor) {
  refuse_if_traced();
  if (cursor == nullptr) return true;
  if (!cursor->has_fetched_) cursor->batch_ = cursor->loader_.next_batch(cursor->pass_);
  cursor->has_fetched_ = true;
  return cursor->batch_ == nullptr;
}

void* Cursor::batch(Cursor* cursor) {
  if (is_at_end(cursor)) fail("DataLoader: cannot read a batch from an iterator that is at the end");
  return cursor->batch_.get();
}

void Cursor::advance(Cursor* cursor) {
  if (is_at_end(cursor)) fail("DataLoader: cannot advance an iterator that is at the end");
  cursor->batch_ = cursor->loader_.next_batch(cursor->pass_);
}

}  // namespace detail
}  // namespace astern::data
