// What the allocator keeps, and what it gives back. No block is written, so these cost little real memory.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include "astern/core/memory.h"
#include "core/cpu_pool.h"
#include "test/support/allocations.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

using memory::Retention;

TEST_CASE("A heap's blocks never overlap, and all of its segments go back") {
  const bool releases_parts = GENERATE(false, true);
  intptr_t next = 1 << 20;  // Addresses that nothing follows.
  int64_t held = 0;
  const auto allocate = [&](int64_t bytes) -> void* {
    if (held + bytes > 40 * kMiB) return nullptr;
    held += bytes;
    return reinterpret_cast<void*>(std::exchange(next, next + bytes));
  };
  memory::SegmentHeap heap(
      {[](int64_t bytes) { return bytes; }, allocate, [&](void*, int64_t bytes) { held -= bytes; }, releases_parts});
  std::mt19937 random(0);
  std::map<char*, int64_t> live;
  for (int round = 0; round < 20'000; ++round) {
    if (round % 1000 == 0) heap.release_idle(), heap.mark_idle();
    if (live.size() > random() % 100) {
      const auto block = std::next(live.begin(), static_cast<int64_t>(random() % live.size()));
      heap.give_back(block->first, block->second, round % 50 == 0 ? 0 : INT64_MAX);
      live.erase(block);
      continue;
    }
    const auto bytes = static_cast<int64_t>((1 + random() % 8) << (10 + random() % 10));
    void* data = heap.reuse(bytes);
    if (data == nullptr) data = heap.allocate(bytes);
    if (data == nullptr) data = heap.reuse_any(bytes);
    if (data == nullptr) continue;
    const auto [block, is_new] = live.emplace(static_cast<char*>(data), bytes);
    REQUIRE(is_new);
    if (block != live.begin()) REQUIRE(std::prev(block)->first + std::prev(block)->second <= block->first);
    if (std::next(block) != live.end()) REQUIRE(block->first + bytes <= std::next(block)->first);
    REQUIRE(heap.live_bytes() + heap.cached_bytes() == held);
  }
  for (const auto& [data, bytes] : live) heap.give_back(data, bytes);
  heap.release_all();
  CHECK(held == 0);
}

#ifdef __SANITIZE_ADDRESS__

TEST_CASE("Under AddressSanitizer nothing is cached") {
  for (const int64_t bytes : {int64_t{100}, kMiB}) {
    {
      const memory::Block block(bytes);
    }
    CHECK(memory::stats().cached_bytes == 0);
  }
}

#else

struct WatchedPool {
  Lease take(int64_t bytes) {
    Lease lease(pool.take(bytes), [this, bytes](void* data) {
      pool.give_back(data, bytes);
      live -= bytes;
    });
    live += bytes;
    most_live = std::max(most_live, live);
    most_held = std::max(most_held, live + pool.cached_bytes());
    return lease;
  }

  void take_and_free(int64_t total, int64_t each) {
    std::vector<Lease> blocks;
    for (int64_t taken = 0; taken < total; taken += each) blocks.push_back(take(each));
  }

  int64_t misses_in(int rounds, const std::function<void()>& work) const {
    const int64_t before = pool.misses();
    for (int round = 0; round < rounds; ++round) work();
    return pool.misses() - before;
  }

  memory::CpuPool pool;
  int64_t live = 0, most_live = 0, most_held = 0;
  TransformerAllocations model{[this](int64_t bytes) { return take(bytes); }};
};

TEST_CASE_METHOD(WatchedPool, "Memory that is used once goes back as soon as it is freed") {
  const int64_t each = GENERATE(int64_t{4096}, 100'000, 300'000, 5 * kMiB, 256 * kMiB);
  CAPTURE(each);
  take_and_free(256 * kMiB, each);
  CHECK(pool.cached_bytes() <= Retention::kLeastBudget + memory::FreeLists::kMostBytes);
}

TEST_CASE_METHOD(WatchedPool, "Memory that a loop reuses is kept, and goes back after the loop has ended") {
  const int64_t each = GENERATE(int64_t{100'000}, 300'000, 5 * kMiB, 256 * kMiB);
  CAPTURE(each);
  const auto step = [&] { take_and_free(256 * kMiB, each); };
  misses_in(2, step);
  CHECK(misses_in(5, step) == 0);
  CHECK(pool.cached_bytes() >= 256 * kMiB);
  for (int64_t i = 0; i < 4 * 256 * kMiB / each + 2 * Retention::kLeastPeriod; ++i) take(i % 2 == 0 ? 1000 : 200'000);
  CHECK(pool.cached_bytes() <= 2 * kMiB);
}

TEST_CASE_METHOD(WatchedPool, "Many tiny blocks go back when they lie unused, though their bytes are few") {
  take_and_free(4 * kMiB, 64);
  CHECK(pool.cached_bytes() == 4 * kMiB);
  for (int64_t i = 0; i < 2 * Retention::kLeastPeriod; ++i) take(1024);
  CHECK(pool.cached_bytes() == 1024);
}

TEST_CASE_METHOD(WatchedPool, "A steady loop does not go to the system, and holds little more than its peak") {
  TransformerAllocations deep([this](int64_t bytes) { return take(bytes); }, 400);
  const std::map<std::string, std::function<void()> > loops{
      {"small", [&] { model.train(4); }},
      {"large", [&] { model.train(700); }},
      {"long", [&] { deep.train(12); }},
      {"a brief peak in a long step",
       [&] {
         take(500 * kMiB);
         for (int i = 0; i < 20'000; ++i) take(64);
       }},
      {"a few shapes",
       [&] {
         for (const int64_t length : {100, 300, 200, 256}) model.train(length);
       }},
      {"training and evaluation",
       [&] {
         for (int i = 0; i < 50; ++i) model.train(64);
         model.evaluate(1000);
       }},
  };
  const std::string name = GENERATE(as<std::string>(), "small", "large", "long", "a brief peak in a long step",
                                    "a few shapes", "training and evaluation");
  CAPTURE(name);
  misses_in(3, loops.at(name));
  CHECK(misses_in(10, loops.at(name)) == 0);
  CHECK(most_held <= most_live * 3 / 2);
}

TEST_CASE("Steady loops of all sorts stop going to the system") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    WatchedPool watched;
    std::vector<Lease> slots(2 + seed % 30);
    const auto step = [&] {
      std::mt19937 random(seed);
      for (int i = 0; i < 60; ++i) {
        const auto bytes = static_cast<int64_t>((2 + random() % 3) << (15 + random() % 8));
        const size_t slot = random() % slots.size();
        slots[slot] = watched.take(bytes);
        if (random() % 20 == 0) std::ranges::fill(slots, nullptr);
      }
    };
    watched.misses_in(60, step);
    REQUIRE(watched.misses_in(30, step) == 0);
  }
}

TEST_CASE_METHOD(WatchedPool, "Shapes that keep changing share their memory") {
  std::mt19937 random(0);
  const auto step = [&] { model.train(static_cast<int64_t>(32 + random() % 480)); };
  misses_in(300, step);
  CHECK(misses_in(100, step) < 100);
  CHECK(most_held <= most_live * 7 / 4);
}

TEST_CASE_METHOD(WatchedPool, "A tensor that keeps growing leaves none of its earlier sizes behind") {
  const int64_t piece = GENERATE(kMiB / 16, kMiB, 7 * kMiB);
  const bool follows_a_larger_peak = GENERATE(false, true), has_a_temporary = GENERATE(false, true);
  CAPTURE(piece, follows_a_larger_peak, has_a_temporary);
  if (follows_a_larger_peak) take(1024 * kMiB);
  most_live = most_held = 0;
  Lease whole;
  for (int64_t bytes = piece; bytes <= 400 * kMiB; bytes += piece) {
    whole = take(bytes);
    if (has_a_temporary) take(bytes);
  }
  CHECK(most_held <= most_live + Retention::kLeastBudget + piece);
}

bool is_resident(void* data) {
  unsigned char state = 0;
  const auto page = reinterpret_cast<uintptr_t>(data) & -static_cast<uintptr_t>(getpagesize());
  return mincore(reinterpret_cast<void*>(page), 1, &state) == 0 && (state & 1) != 0;
}

TEST_CASE("empty_cache gives the system every cached page, also from between live blocks") {
  const int64_t bytes = GENERATE(int64_t{2000}, 50'000, 300'000, 2 * kMiB);
#ifdef __SANITIZE_THREAD__  // Its `malloc` cannot be trimmed.
  if (bytes <= memory::FreeLists::kMostBytes) return;
#endif
  CAPTURE(bytes);
  memory::empty_cache();
  std::vector<memory::Block> freed, kept;
  std::vector<void*> middles;
  for (int64_t total = 0; total < 8 * kMiB; total += bytes) {
    auto* data = static_cast<char*>(freed.emplace_back(bytes).data());
    std::fill_n(data, bytes, 1);
    middles.push_back(data + bytes / 2);
    if (total / kMiB > std::ssize(kept)) *static_cast<char*>(kept.emplace_back(bytes).data()) = 7;
  }
  freed.clear();
  CHECK(memory::stats().cached_bytes >= 8 * kMiB);
  CHECK(std::ranges::all_of(middles, is_resident));
  memory::empty_cache();
  CHECK(memory::stats().cached_bytes == 0);
  CHECK(std::ranges::count_if(middles, is_resident) <= std::ssize(middles) / 10);
  for (const memory::Block& block : kept) CHECK(*static_cast<char*>(block.data()) == 7);
}

#endif

}  // namespace
}  // namespace astern::test
