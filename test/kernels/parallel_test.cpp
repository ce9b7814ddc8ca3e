#include "kernels/cpu/parallel.h"

#include <atomic>
#include <cfenv>
#include <chrono>
#include <thread>

#include "test/kernels/nests.h"

namespace astern::kernels::test {
namespace {

TEST_CASE("Each task runs once, with callers side by side, nested, and after the helpers have left") {
  std::atomic<int> wrong = 0;
  const auto call_often = [&] {
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(2 + round % 7);
      cpu::parallel_for(std::ssize(runs), 2 + round % 3, [&](int64_t task) {
        cpu::parallel_for(2, round % 50 == 0 ? 2 : 1, [&](int64_t inner) {
          if (inner == 1) ++runs[task];
        });
      });
      wrong += runs != std::vector(runs.size(), 1);
      if (round % 100 == 0) std::this_thread::sleep_for(std::chrono::microseconds(round / 10));
    }
  };
  with_threads(4, [&] {
    const std::jthread other(call_often);
    call_often();
    return 0;
  });
  CHECK(wrong == 0);
}

TEST_CASE("Every task has the caller's rounding mode") {
  std::atomic<int> wrong = 0;
  for (int round = 0; round < 100; ++round) {
    const int mode = round % 2 == 0 ? FE_UPWARD : FE_TONEAREST;
    std::fesetround(mode);
    cpu::parallel_for(2, 2, [&](int64_t /*task*/) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      wrong += std::fegetround() != mode;
    });
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace astern::kernels::test
