#include "kernels/cpu/parallel.h"

#include <atomic>
#include <cfenv>
#include <chrono>
#include <thread>

#include "kernels/cpu/workers.h"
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

TEST_CASE("A thread that is held up leaves its tasks to the others") {
  if (cpu::most_workers() < 2) return;
  std::atomic<int> done = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  const int seen = with_threads(2, [&] {
    int by_first = 0;
    cpu::parallel_for(10, 2, [&](int64_t task) {
      while (task == 0 && done < 9 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      task == 0 ? by_first = done : ++done;
    });
    return by_first;
  });
  CHECK(seen == 9);
}

TEST_CASE("Of several tasks that throw, the first gives the error") {
  const auto run = [] {
    cpu::parallel_for(500, 4, [](int64_t task) {
      if (task % 100 == 99) throw Error("task " + std::to_string(task));
    });
    return 0;
  };
  for (int round = 0; round < 100; ++round) CHECK_ERROR(with_threads(4, run), "task 99");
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
