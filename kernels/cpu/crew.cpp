#include "kernels/cpu/crew.h"

#include <atomic>
#include <deque>
#include <memory>
#include <thread>

#include "core/stopwatch.h"
#include "kernels/cpu/workers.h"

namespace astern::kernels::cpu {
namespace {

constexpr double kMillisecondsToStay = 0.1;
constexpr int kSpinsBetweenLooks = 64;

// Returns false if `is_patient` gives out first.
template <class Condition, class Patience>
bool spin_until(const Condition& condition, const Patience& is_patient) {
  for (int spins = 1; !condition(); ++spins) {
    if (spins % kSpinsBetweenLooks == 0 && !is_patient()) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

// One helper's mailbox. It has a cache line to itself, so that a share costs one trip each way.
class alignas(64) Seat {
 public:
  void post(const FunctionRef<void(int64_t)>& share, int64_t number) {
    share_ = &share;
    number_ = number;
    state_.store(kPosted, std::memory_order_release);
  }

  // Whether a helper must be sent for.
  bool claim() { return !is_taken_.load(std::memory_order_relaxed) && !is_taken_.exchange(true); }
  void leave() { is_taken_ = false; }

  void serve() {
    const auto has_mail = [&] { return state_.load(std::memory_order_relaxed) == kPosted; };
    for (Stopwatch idle; spin_until(has_mail, [&] { return idle.milliseconds() < kMillisecondsToStay; }); idle = {}) {
      run_if_posted();
    }
    leave();
  }

  void run_if_posted() {
    State expected = state_.load(std::memory_order_relaxed);
    if (expected != kPosted || !state_.compare_exchange_strong(expected, kRunning, std::memory_order_acquire)) return;
    (*share_)(number_);
    state_.store(kEmpty, std::memory_order_release);
  }

  void wait() const {
    spin_until([&] { return state_.load(std::memory_order_acquire) == kEmpty; },
               [] { return std::this_thread::yield(), true; });
  }

 private:
  enum State : uint8_t { kEmpty, kPosted, kRunning };

  std::atomic<State> state_ = kEmpty;
  std::atomic<bool> is_taken_ = false;  // A helper is here, or on its way.
  const FunctionRef<void(int64_t)>* share_ = nullptr;
  int64_t number_ = 0;
};

struct Crew {
  std::deque<Seat> seats;
  std::atomic<bool> is_busy = false;
};

}  // namespace

bool run_on_crew(int64_t count, FunctionRef<void(int64_t)> share) {
  static Crew& crew = *new Crew;
  if (crew.is_busy.exchange(true, std::memory_order_acquire)) return false;
  const auto release = [](Crew* busy) { busy->is_busy.store(false, std::memory_order_release); };
  const std::unique_ptr<Crew, decltype(release)> lease(&crew);
  while (std::ssize(crew.seats) < count - 1) crew.seats.emplace_back();

  for (int64_t i = 1; i < count; ++i) {
    Seat& seat = crew.seats[i - 1];
    seat.post(share, i);
    // Without a helper the caller does the share itself, so failing to get one is no error.
    if (seat.claim() && !send_worker([](void* place) { static_cast<Seat*>(place)->serve(); }, &seat)) seat.leave();
  }
  share(0);
  for (int64_t i = 1; i < count; ++i) crew.seats[i - 1].run_if_posted();
  for (int64_t i = 1; i < count; ++i) crew.seats[i - 1].wait();
  return true;
}

}  // namespace astern::kernels::cpu
