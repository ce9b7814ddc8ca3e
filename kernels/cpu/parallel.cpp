#include "kernels/cpu/parallel.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <exception>
#include <limits>
#include <mutex>
#include <vector>

#include "astern/core/threads.h"
#include "core/background.h"
#include "core/fork.h"
#include "core/scoped_value.h"
#include "kernels/cpu/spinning_workers.h"
#include "kernels/cpu/workers.h"
#include "kernels/profiling.h"

namespace astern::kernels::cpu {
namespace {

using Task = FunctionRef<void(int64_t task, int64_t share)>;

/// Short tasks are claimed several at a time, so that a share makes about this many claims.
constexpr int64_t kClaimsPerShare = 32;

thread_local bool is_within_share = false;

/// Gives a thread another floating-point mode for a while. Rounding and the flushing of denormals are set for each
/// thread, and results must not depend on which thread runs a share.
class FloatingPointMode {
 public:
  explicit FloatingPointMode(const femode_t& mode) {
    fegetmode(&before_);
    fesetmode(&mode);
  }
  FloatingPointMode(const FloatingPointMode&) = delete;
  FloatingPointMode& operator=(const FloatingPointMode&) = delete;
  ~FloatingPointMode() { fesetmode(&before_); }

 private:
  femode_t before_;
};

/// Consecutive tasks, which any thread may claim.
struct alignas(64) Queue {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

/// One run of a loop on several threads.
class ParallelLoop {
 public:
  explicit ParallelLoop(Task task) : task_(task) {}

  void run(int64_t shares, FunctionRef<void(int64_t)> run_share) const {
    femode_t callers_mode;
    fegetmode(&callers_mode);
    const auto enter = [&](int64_t share) {
      const FloatingPointMode mode(callers_mode);
      const ScopedValue within(is_within_share, true);
      run_share(share);
    };
    if (shares > most_workers() || !run_on_spinning_workers(shares, enter)) run_as_tasks(shares, enter);
    if (first_error_) std::rethrow_exception(first_error_);
  }

  void run_task(int64_t task, int64_t share) {
    if (task > first_failed_.load(std::memory_order_relaxed)) return;
    try {
      task_(task, share);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (task > first_failed_) return;
      first_failed_ = task;
      first_error_ = std::current_exception();
    }
  }

  void drain(Queue& queue, int64_t claim, int64_t share) {
    while (queue.next.load(std::memory_order_relaxed) < queue.end) {
      const int64_t first = queue.next.fetch_add(claim, std::memory_order_relaxed);
      for (int64_t task = first; task < std::min(first + claim, queue.end); ++task) run_task(task, share);
    }
  }

 private:
  Task task_;
  std::mutex mutex_;
  std::atomic<int64_t> first_failed_ = std::numeric_limits<int64_t>::max();
  std::exception_ptr first_error_;
};

/// Returns the number of shares, or 0 if there is just one, which this has then run.
int64_t share_out(int64_t count, int64_t threads, Task task) {
  const int64_t shares = std::min(count, threads) > 1 ? std::min<int64_t>({count, threads, usable_threads()}) : 1;
  if (shares > 1) {
    if (is_profiling()) note_parallel_loop(shares);
    return shares;
  }
  for (int64_t i = 0; i < count; ++i) task(i, 0);
  return 0;
}

}  // namespace

int usable_threads() { return is_within_share || is_forked_child() || is_background_thread() ? 1 : get_num_threads(); }

int64_t threads_for_products(double multiply_adds) {
  constexpr double kWorkPerThread = 1 << 18;
  if (multiply_adds < 2 * kWorkPerThread) return 1;
  return static_cast<int64_t>(std::min<double>(multiply_adds / kWorkPerThread, usable_threads()));
}

void parallel_for(int64_t count, int64_t threads, FunctionRef<void(int64_t)> task) {
  parallel_for_by_share(count, threads, [&](int64_t number, int64_t /*share*/) { task(number); });
}

void parallel_for_by_share(int64_t count, int64_t threads, Task task) {
  const int64_t shares = share_out(count, threads, task);
  if (shares == 0) return;
  ParallelLoop loop(task);
  if (shares == count) return loop.run(shares, [&](int64_t share) { loop.run_task(share, share); });

  std::vector<Queue> queues(shares);
  for (int64_t share = 0; share < shares; ++share) {
    queues[share].next = count * share / shares;
    queues[share].end = count * (share + 1) / shares;
  }
  const int64_t claim = std::max<int64_t>(1, count / (shares * kClaimsPerShare));
  loop.run(shares, [&](int64_t share) {
    for (int64_t i = 0; i < shares; ++i) loop.drain(queues[(share + i) % shares], claim, share);
  });
}

void parallel_for_in_order(int64_t count, int64_t threads, Task task) {
  const int64_t shares = share_out(count, threads, task);
  if (shares == 0) return;
  ParallelLoop loop(task);
  Queue queue{.end = count};
  loop.run(shares, [&](int64_t share) { loop.drain(queue, 1, share); });
}

}  // namespace astern::kernels::cpu
