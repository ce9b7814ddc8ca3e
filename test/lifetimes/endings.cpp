// Uses the library as threads and the process end. The argument says how much of it has been used before.
#include <astern/astern.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "test/lifetimes/work.h"

namespace {

struct Last {
  ~Last() {
    lifetimes::use_everything(0);
    lifetimes::use_everything(variety);
    std::printf("%s ", name);
  }

  const char* name;
  int variety;
};

const astern::CompiledAutograd guard_for_the_whole_program;
const Last before_main{"static", 1};

// It is still at work, on new kernels, when `exit` begins to destroy statics.
struct Worker {
  ~Worker() {
    is_over = true;
    if (thread.joinable()) thread.join();
  }

  void work() {
    for (int variety = 0; !is_over; ++variety, ++rounds) {
      const auto chain = [&](astern::Tensor x) {
        for (int i = 0; i < variety; ++i) x = x.sin();
        return x;
      };
      astern::compile([&](const astern::Tensor& x) { return chain(x); }, {.frozen = true})(astern::ones({8}));
      lifetimes::convolve(variety % 40);
    }
    std::printf("worker ");
  }

  std::atomic<bool> is_over = false;
  std::atomic<int> rounds = 0;
  std::thread thread;
} worker;

void run_thread(bool is_warm) {
  thread_local const Last last{"thread-local", 2};
  pthread_key_t key{};
  pthread_key_create(&key, [](void* value) { delete static_cast<Last*>(value); });
  pthread_setspecific(key, new Last{"key", 3});
  if (is_warm) lifetimes::use_everything(0);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view before = argv[1];
  if (before == "nothing") return 0;
  if (before == "a_worker") {
    worker.thread = std::thread([] { worker.work(); });
    while (worker.rounds < 10) std::this_thread::yield();
    return 0;
  }
  if (before == "all_but_convolution") {
    // The static is then older than the convolution's code.
    const astern::Tensor images = astern::ones({1, 16, 4, 4}), weight = astern::ones({16, 16, 3, 3});
    static const Last between{"between", 4};
    astern::conv2d(images, weight);
    return 0;
  }
  thread_local const Last last{"main-thread-local", 5};
  for (const bool is_warm : {false, true}) std::thread(run_thread, is_warm).join();
  lifetimes::use_everything(0);
  static const Last late{"late", 6};
}
