// Forks while other threads are in the library. Each round is a process that has not used it before, so that some forks
// fall within its first uses.
#include <astern/astern.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "test/lifetimes/work.h"

namespace {

constexpr int kRounds = 6, kForksInRound = 4;
constexpr unsigned kSecondsToHang = 60;

bool succeeds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsToHang);
    _exit(work() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) std::printf("a child %s\n", WTERMSIG(status) == SIGALRM ? "hung" : "crashed");
  return status == 0;
}

bool run_round(int round) {
  alarm(0);
  const astern::Tensor shared = astern::ones({1 << 16}).requires_grad_();
  const astern::Tensor loss = astern::checkpoint([](const astern::Tensor& x) { return x.sin(); }, shared).sum();
  // Much of it holds the leaf's lock, or the checkpoint's.
  const auto add_to_shared = [&] { loss.backward({}, /*retain_graph=*/true); };
  std::atomic<bool> is_over = false;
  std::vector<std::thread> threads;
  const auto keep_doing = [&](const std::function<void(int)>& work) {
    threads.emplace_back([&is_over, work] {
      for (int time = 0; !is_over; ++time) work(time % 40);
    });
  };
  keep_doing(lifetimes::convolve);
  keep_doing(lifetimes::train);
  keep_doing([](int) { lifetimes::make_modules(); });
  keep_doing([&](int) { add_to_shared(); });

  bool is_well = true;
  for (int i = 0; i < kForksInRound && is_well; ++i) {
    usleep(i == 0 ? 50U << round : 1000);
    is_well = succeeds_in_child([&] { return add_to_shared(), lifetimes::use_everything(50), true; });
  }
  is_over = true;
  for (std::thread& thread : threads) thread.join();
  return is_well;
}

}  // namespace

int main() {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  for (int round = 0; round < kRounds; ++round) {
    if (!succeeds_in_child([&] { return run_round(round); })) return 1;
  }
  std::printf("all ran");
}
