#include "kernels/cpu/parallel.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <exception>
#include <mutex>

#include "astern/core/threads.h"
#include "core/background.h"
#include "core/fork.h"
#include "kernels/cpu/spinning_workers.h"
#include "kernels/cpu/workers.h"

namespace astern::kernels::cpu {

namespace {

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

}  // namespace

int usable_threads() { return is_forked_child() || is_background_thread() ? 1 : get_num_threads(); }

void parallel_for(int64_t count, int64_t threads, FunctionRef<void(int64_t)> task) {
  const int64_t shares = std::clamp<int64_t>(std::min(count, threads), 1, usable_threads());
  const auto run_share = [&](int64_t share) {
    for (int64_t i = count * share / shares; i < count * (share + 1) / shares; ++i) task(i);
  };
  if (shares == 1) return run_share(0);

  std::mutex mutex;
  std::exception_ptr first_error;
  int64_t first_failed = shares;
  femode_t callers_mode;
  fegetmode(&callers_mode);
  const auto try_share = [&](int64_t share) {
    const FloatingPointMode mode(callers_mode);
    try {
      run_share(share);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (share > first_failed) return;
      first_failed = share;
      first_error = std::current_exception();
    }
  };
  if (shares > most_workers() || !run_on_spinning_workers(shares, try_share)) run_as_tasks(shares, try_share);
  if (first_error) std::rethrow_exception(first_error);
}

void parallel_for_uneven(int64_t count, FunctionRef<void(int64_t)> task) {
  std::atomic<int64_t> next = 0;
  const int64_t threads = std::min<int64_t>(count, usable_threads());
  parallel_for(threads, threads, [&](int64_t /*thread*/) {
    for (int64_t i = next++; i < count; i = next++) task(i);
  });
}

}  // namespace astern::kernels::cpu
