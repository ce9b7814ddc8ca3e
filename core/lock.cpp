#include "core/lock.h"

#include <algorithm>
#include <chrono>

namespace astern {

// Most locks are held for nanoseconds, but a tape's is held while its program runs. So the pauses grow.
void Lock::wait(int held) {
  constexpr int kYields = 100, kLongestPause = 500;
  for (int tries = 0; state_.exchange(held, std::memory_order_acquire) >= held;
       tries = std::min(tries + 1, kYields + kLongestPause)) {
    tries < kYields ? std::this_thread::yield()
                    : std::this_thread::sleep_for(std::chrono::microseconds(tries - kYields));
  }
}

}  // namespace astern
