// The parts of a data loader that do not depend on its data set's type.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "astern/core/error.h"
#include "astern/nn/arg.h"

#pragma GCC visibility push(default)
namespace astern::data {

/// For `make_data_loader`. A batch size alone converts to it.
struct DataLoaderOptions {
  DataLoaderOptions() = default;
  DataLoaderOptions(size_t batch_size) : batch_size_(batch_size) {}

  /// Examples in a batch; at least 1.
  ASTERN_ARG(size_t, batch_size) = 1;
  /// Threads, up to 4096, that make batches ahead of the loop. With none, each batch is made when the loop asks for it.
  ASTERN_ARG(size_t, workers) = 0;
  /// How many batches the workers may be ahead; by default two each.
  ASTERN_ARG(std::optional<size_t>, max_jobs);
  /// How long the loop waits for a worker's batch before it throws.
  ASTERN_ARG(std::optional<std::chrono::milliseconds>, timeout);
  /// Whether workers' batches come in the sampler's order, rather than as they are finished.
  ASTERN_ARG(bool, enforce_ordering) = true;
  /// Leaves out a last batch that is short.
  ASTERN_ARG(bool, drop_last) = false;
};

/// The options, checked, and with `max_jobs` worked out.
struct FullDataLoaderOptions {
  /// Throws if `batch_size` is 0, `workers` is above 4096, or there are workers and `max_jobs` is 0.
  explicit FullDataLoaderOptions(const DataLoaderOptions& options);

  /// As in `DataLoaderOptions`.
  size_t batch_size;
  size_t workers;
  size_t max_jobs;
  std::optional<std::chrono::milliseconds> timeout;
  bool enforce_ordering;
  bool drop_last;
};

/// What the loop gets in place of a batch whose worker threw. The pass can go on from the next batch.
struct WorkerException : Error {
  /// The message quotes the original's.
  explicit WorkerException(std::exception_ptr original);

  std::exception_ptr original_exception;  ///< What the worker threw, for `std::rethrow_exception`.
};

namespace detail {

class Workers;

/// Makes one batch, on the worker of that number. It gives null if the data set has run out.
using Job = std::function<std::shared_ptr<void>(size_t worker)>;

/// Turns a sequence of jobs into a sequence of batches. One thread at a time may use it.
class Loader {
 public:
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  /// Drops the batches that no worker has begun, and waits for the rest.
  virtual ~Loader();

  /// Stops the workers in the same way. Another pass starts them again.
  void join();

  /// They are fixed at construction.
  const FullDataLoaderOptions& options() const noexcept { return options_; }

 protected:
  explicit Loader(const DataLoaderOptions& options);

  /// Abandons any pass, and returns the number of a new one.
  size_t start_pass();

 private:
  friend class Cursor;

  /// Called while no job is running.
  virtual void rewind() = 0;
  /// Null at the end of the pass. The derived class must `join` before it destroys what its jobs use.
  virtual Job next_job() = 0;

  std::shared_ptr<void> next_batch(size_t pass);
  void keep_workers_busy();
  void forget_workers_lost_to_fork();

  FullDataLoaderOptions options_;
  std::unique_ptr<Workers> workers_;
  size_t pass_ = 0;
  bool has_run_out_ = false;
};

/// A place in a loader's pass. Its batch is fetched on first need.
class Cursor {
 public:
  Cursor(Loader& loader, size_t pass) : loader_(loader), pass_(pass) {}

  /// A null cursor is past the end. `batch` and `advance` throw there.
  static void* batch(Cursor* cursor);
  static void advance(Cursor* cursor);
  static bool is_at_end(Cursor* cursor);

 private:
  Loader& loader_;
  size_t pass_;
  std::shared_ptr<void> batch_;
  bool has_fetched_ = false;
};

}  // namespace detail
}  // namespace astern::data
#pragma GCC visibility pop
