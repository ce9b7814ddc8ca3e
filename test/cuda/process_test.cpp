// A GPU from the start of a process to its end. Each test runs in a child, and this process never starts the driver.
#include <atomic>
#include <thread>

#include "test/cuda/fixture.h"
#include "test/trust/child.h"

namespace astern::test {
namespace {

bool says(const std::string& message, std::string_view part) {
  if (message.find(part) != std::string::npos) return true;
  throw std::logic_error(message);
}

// Uses cuBLAS, cuDNN and a generated kernel. `function` decides whether that kernel is new to the process.
bool computes_rightly(Tensor (*function)(const Tensor&) = sin) {
  const auto on = [&](Device device) {
    const Tensor x = spread({4, 4}).to(device), image = x.view({1, 1, 4, 4});
    return (function(x.mm(x)) + conv2d(image, image)).cpu();
  };
  return (on(kGpu) - on(kCPU)).abs().max().item<double>() < 1e-12;
}

TEST_CASE("a GPU that NVRTC cannot compile for is not available, and the others are") {
  const auto with_old_first_gpu = [](const char* count, const auto& check) {
    return in_child([&] {
      setenv("EMULATED_FIRST_SM", "35", 1);
      setenv("EMULATED_GPUS", count, 1);
      return !cuda::is_available() && says(error_of([] { ones({1}, kCUDA); }), "cannot compile for sm_35") && check();
    });
  };
  CHECK(with_old_first_gpu("1", [] { return cuda::device_count() == 0; }) == 1);
  CHECK(with_old_first_gpu("2", [] {
          return cuda::device_count() == 2 && ones({2}).to(Device(kCUDA, 1)).sum().item<int>() == 2;
        }) == 1);
}

struct AtDestruction {
  ~AtDestruction() { action(); }
  std::function<void()> action;
};

// What `check` returns in the destructor of a static that is older than all that `before` makes.
int at_exit(const std::function<void()>& before, const std::function<bool()>& check) {
  return in_child([&] {
    static const AtDestruction object{[check] { std::_Exit(check() ? 1 : 2); }};
    before();
    return 0;
  });
}

TEST_CASE("a GPU works in the destructor of a static, with kernels from memory or from the disk") {
  REQUIRE(in_child([] { return computes_rightly(cos); }) == 1);
  Tensor kept;
  const auto before = [&] {
    kept = ones({3}).cuda();
    computes_rightly(sin);
  };
  CHECK(at_exit(before, [&] {
          kept = Tensor();
          memory::empty_cache();
          return computes_rightly(sin) && computes_rightly(cos);
        }) == 1);
}

TEST_CASE("a kernel that is new after NVRTC has shut down is an error") {
  const auto start = [] {
    setenv("ASTERN_CACHE_DIR", "", 1);
    empty({1}, kGpu);
  };
  CHECK(at_exit(start, [] { return says(error_of([] { ones({3}, kGpu); }), "NVRTC has shut down"); }) == 1);
}

TEST_CASE("a GPU works in the destructor of a thread-local") {
  CHECK(in_child([] {
          int right = 0;
          for (int i = 0; i < 3; ++i) {
            std::jthread([&] {
              thread_local const AtDestruction object{[&] { right += computes_rightly(cos) ? 1 : 0; }};
              computes_rightly(sin);
            });
          }
          return right;
        }) == 3);
}

TEST_CASE("a child that is forked while the GPU is in use refuses it, and works on the CPU") {
  const auto in_each_child = [](Tensor& inherited) {
    alarm(60);
    const bool refuses = !cuda::is_available() && says(error_of([] { ones({1}, kCUDA); }), "a forked process") &&
                         says(error_of([&] { inherited.mm(inherited); }), "a forked process") &&
                         says(error_of([&] { inherited.cpu(); }), "a forked process");
    inherited = Tensor();
    memory::empty_cache();
    return refuses && ones({3}).sum().item<int>() == 3;
  };
  constexpr int kChildren = 20;
  CHECK(in_child([&] {
          Tensor inherited = ones({2, 2}).cuda();
          ones({3}).sum();
          if (!computes_rightly()) return 0;
          const std::jthread user([](const std::stop_token& stop) {
            while (!stop.stop_requested()) computes_rightly(), memory::empty_cache();
          });
          int good = 0;
          for (int i = 0; i < kChildren; ++i) good += in_child([&] { return in_each_child(inherited); }) == 1 ? 1 : 0;
          return good;
        }) == kChildren);
}

}  // namespace
}  // namespace astern::test
