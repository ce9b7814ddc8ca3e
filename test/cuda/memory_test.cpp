// A GPU's pool, and the libraries that take memory beside it.
#include <cuda.h>

#include <random>
#include <set>

#include "core/allocator.h"
#include "core/cuda/low_memory.h"
#include "core/gpu.h"
#include "test/cuda/fixture.h"
#include "test/cuda/full_cache.h"
#include "test/support/allocations.h"

namespace astern::test {
namespace {

struct EmptyPool {
  EmptyPool() {
    memory::empty_cache();
    memory::reset_peak();
  }

  Lease take(int64_t bytes) {
    const auto block = std::make_shared<memory::Block>(bytes, kGpu);
    addresses.push_back(block->data());
    return block;
  }

  int64_t peak_bytes() const { return memory::stats().peak_bytes - before.live_bytes; }
  int64_t held_bytes() const {
    const memory::Stats now = memory::stats();
    return now.live_bytes - before.live_bytes + now.cached_bytes;
  }

  memory::Stats before = memory::stats();
  std::vector<void*> addresses;
  TransformerAllocations model{[this](int64_t bytes) { return take(bytes); }};
};

TEST_CASE_METHOD(EmptyPool, "the pool settles when lengths keep changing, even on a GPU that is nearly full") {
  model.train(512);
  const int64_t peak = peak_bytes();
  memory::empty_cache();
  const bool is_nearly_full = GENERATE(false, true);
  CAPTURE(is_nearly_full);
  const std::shared_ptr<void> others(
      gpu::allocate(kGpu, is_nearly_full ? cuda::free_bytes(cuda::gpu_of(kGpu)) - peak * 5 / 4 : 1),
      [](void* data) { gpu::release(kGpu, data); });

  std::mt19937 random(0);
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) model.train(static_cast<int64_t>(16 * (1 + random() % 32)));
  };
  train(300);
  const DriverCount allocations("allocations"), frees("frees");
  train(200);
  CHECK((allocations.is(0) && frees.is(0)));
  CHECK(held_bytes() <= peak * 3 / 2);
}

TEST_CASE_METHOD(EmptyPool, "a steady loop repeats its addresses, also after other shapes") {
  for (const int64_t length : GENERATE(values<std::vector<int64_t>>({{}, {500, 70, 333, 190, 410}})))
    model.train(length);
  for (int step = 0; step < 5; ++step) model.train(200);
  std::set<std::vector<void*>> seen;
  for (int step = 0; step < 12; ++step) {
    addresses.clear();
    model.train(200);
    seen.insert(addresses);
  }
  CHECK(seen.size() <= 2);  // Each loss takes turns with the last.
}

TEST_CASE_METHOD(EmptyPool, "a tensor that keeps growing on a GPU leaves none of its earlier sizes behind") {
  Lease whole;
  for (int64_t bytes = kMiB; bytes <= 200 * kMiB; bytes += kMiB) whole = take(bytes);
  CHECK(held_bytes() <= peak_bytes() * 9 / 8);
}

TEST_CASE_METHOD(EmptyPool, "a small tensor does not hold on to a large block, and empty_cache releases that") {
  take(256 * kMiB);
  const Lease small = take(kMiB);
  CHECK(memory::stats().cached_bytes >= 256 * kMiB);
  const int64_t free_before = cuda::free_bytes(cuda::gpu_of(kGpu));
  memory::empty_cache();
  CHECK(memory::stats().cached_bytes < kMiB);
  CHECK(cuda::free_bytes(cuda::gpu_of(kGpu)) >= free_before + 256 * kMiB);
}

TEST_CASE("cuBLAS and cuDNN run on a GPU that the cache has filled") {
  const Tensor matrix = spread({3, 3}), image = spread({1, 2, 4, 4}), filter = spread({2, 2, 3, 3});
  const Tensor a = matrix.cuda(), total = a.clone(), x = image.cuda(), w = filter.cuda();
  const auto accumulate = compile([&] { total.add_(a.mm(a)); }, {.frozen = true});
  for (int warm = 0; warm < 2; ++warm) a.mm(a), conv2d(x, w);  // So that the pool has all that these ask of it.

  fill_cache(kGpu);
  CHECK_SAME(a.mm(a).cpu(), matrix.mm(matrix), 1e-12);
  conv2d(x, w);
  fill_cache(kGpu);
  CHECK_SAME(conv2d(x, w).cpu(), conv2d(image, filter), 1e-12);
  a.mm(a);
  fill_cache(kGpu);
  accumulate();
  CHECK_SAME(total.cpu(), matrix + matrix.mm(matrix), 1e-12);
}

TEST_CASE("a call to the driver that finds the GPU full is made again, after the cache is emptied") {
  auto* const fail_later = emulators<decltype(emulator_fail)>("emulator_fail");
  if (fail_later == nullptr) return;
  const Tensor x = counting({2, 2}), there = x.cuda();
  Tensor (*const functions[])(const Tensor&) = {asinh, acosh};
  for (size_t i = 0; const char* call : {"cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel", "cuStreamCreate",
                                         "cuGraphInstantiateWithFlags", "cuGraphLaunch"}) {
    INFO(call);
    // The first two need a kernel that has not been loaded.
    const auto fn = [function = functions[std::min<size_t>(i++, 1)]](In a) {
      return function(a.mm(a)).cumsum(0).hypot(a);
    };
    cache::clear();
    const auto step = compile(fn, {.frozen = true});
    empty({1 << 20}, kGpu);
    const DriverCount frees("frees"), replays("graph launches");
    fail_later(call, 0, CUDA_ERROR_OUT_OF_MEMORY);
    for (int round = 0; round < 6; ++round) CHECK_SAME(step(there).cpu(), fn(x), 1e-12);
    CHECK((frees.is_within(1, 1000) && replays.is_within(1, 6)));
  }
}

TEST_CASE("copies from the host wait for the GPU only when it is far behind, and each takes its own bytes") {
  const int64_t bytes = GENERATE(int64_t{1000}, 3 * kMiB, 9 * kMiB);
  CAPTURE(bytes);
  const Tensor source = empty({bytes}, kUInt8);
  Tensors copies;
  for (int i = 0; i < 8; ++i) copies.push_back(empty({bytes}, dtype(kUInt8).device(kGpu)));
  const DriverCount waits("synchronizations");
  for (int i = 0; i < 8; ++i) copies[i].copy_(source.fill_(i));
  CHECK(waits.is_within(0, bytes < kMiB ? 1 : 8));
  for (int i = 0; i < 8; ++i) CHECK(copies[i].cpu().equal(source.fill_(i)));
}

}  // namespace
}  // namespace astern::test
