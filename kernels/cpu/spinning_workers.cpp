#include "kernels/cpu/spinning_workers.h"

#include <atomic>
#include <deque>
#include <memory>
#include <thread>

#include "core/stopwatch.h"
#include "kernels/cpu/workers.h"

namespace astern::kernels::cpu {
namespace {

constexpr double kSpinMilliseconds = 0.1;
constexpr int kSpinsBetweenChecks = 64;

// Spins until `condition` holds. Returns false if `should_keep_waiting` turns false first.
template <class Condition, class Predicate>
bool spin_until(const Condition& condition, const Predicate& should_keep_waiting) {
  for (int spins = 1; !condition(); ++spins) {
    if (spins % kSpinsBetweenChecks == 0 && !should_keep_waiting()) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

// One worker's mailbox. It has a cache line to itself, so that a share costs one transfer of that line each way.
class alignas(64) Mailbox {
 public:
  void post(const FunctionRef<void(int64_t)>& share, int64_t number) {
    share_ = &share;
    number_ = number;
    status_.store(kPosted, std::memory_order_release);
  }

  // Returns true if the mailbox had no worker. The caller must then send one, or call `leave`.
  bool claim() { return !has_worker_.load(std::memory_order_relaxed) && !has_worker_.exchange(true); }
  void leave() { has_worker_ = false; }

  void serve() {
    const auto has_mail = [&] { return status_.load(std::memory_order_relaxed) == kPosted; };
    for (Stopwatch idle; spin_until(has_mail, [&] { return idle.milliseconds() < kSpinMilliseconds; }); idle = {}) {
      run_if_posted();
    }
    leave();
  }

  void run_if_posted() {
    Status expected = status_.load(std::memory_order_relaxed);
    if (expected != kPosted || !status_.compare_exchange_strong(expected, kRunning, std::memory_order_acquire)) return;
    (*share_)(number_);
    status_.store(kEmpty, std::memory_order_release);
  }

  void wait() const {
    spin_until([&] { return status_.load(std::memory_order_acquire) == kEmpty; },
               [] { return std::this_thread::yield(), true; });
  }

 private:
  enum Status : uint8_t { kEmpty, kPosted, kRunning };

  std::atomic<Status> status_ = kEmpty;
  std::atomic<bool> has_worker_ = false;  // Whether a worker is watching this mailbox, or has been sent for.
  const FunctionRef<void(int64_t)>* share_ = nullptr;
  int64_t number_ = 0;
};

struct SpinningWorkers {
  std::deque<Mailbox> mailboxes;
  std::atomic<bool> is_busy = false;
};

}  // namespace

bool run_on_spinning_workers(int64_t count, FunctionRef<void(int64_t)> share) {
  static SpinningWorkers& workers = *new SpinningWorkers;
  if (workers.is_busy.exchange(true, std::memory_order_acquire)) return false;
  const auto release = [](SpinningWorkers* busy) { busy->is_busy.store(false, std::memory_order_release); };
  const std::unique_ptr<SpinningWorkers, decltype(release)> lease(&workers);
  while (std::ssize(workers.mailboxes) < count - 1) workers.mailboxes.emplace_back();

  for (int64_t i = 1; i < count; ++i) {
    Mailbox& mailbox = workers.mailboxes[i - 1];
    mailbox.post(share, i);
    // Without a worker the caller runs the share itself, so failing to get one is no error.
    if (mailbox.claim() && !send_worker([](void* argument) { static_cast<Mailbox*>(argument)->serve(); }, &mailbox))
      mailbox.leave();
  }
  share(0);
  for (int64_t i = 1; i < count; ++i) workers.mailboxes[i - 1].run_if_posted();
  for (int64_t i = 1; i < count; ++i) workers.mailboxes[i - 1].wait();
  return true;
}

}  // namespace astern::kernels::cpu
