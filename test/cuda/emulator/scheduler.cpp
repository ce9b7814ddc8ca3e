#include "test/cuda/emulator/scheduler.h"

#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <utility>

#include "test/cuda/emulator/barriers.h"
#include "test/cuda/emulator/fiber.h"
#include "test/cuda/emulator/heap.h"
#include "test/cuda/emulator/stand_in.h"

namespace emulator {

Running running;
Place emulator_place;

namespace scheduler {
namespace {

struct Thread {
  Dim3 index;
  Fiber* fiber;  // Only while it is suspended.
};

Thread threads[kMostThreads];
int count, unfinished, current;

int ready[kMostThreads];
int ready_count;

Fiber host;
Fiber* active = &host;
auto& idle = *new std::vector<Fiber*>;

// SplitMix64 with a fixed seed: the order differs from launch to launch, and a failure can be repeated.
uint64_t random_bits() {
  static uint64_t state = 0;
  uint64_t bits = state += 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

// Visits each number below `size` once, from a random start and with a random stride.
template <class Visit>
void scrambled(uint64_t size, const Visit& visit) {
  uint64_t stride = random_bits() % size;
  while (std::gcd(stride, size) != 1) ++stride;
  for (uint64_t i = 0, at = random_bits() % size; i < size; ++i) {
    visit(at);
    at += stride;
    if (at >= size) at -= size;
  }
}

void switch_to(Fiber& next) {
  if (&next == active) return;
  running.stack = next.stack();
  std::exchange(active, &next)->switch_to(next);
}

// Makes the next ready thread the current one. Returns its fiber, or null if it has yet to start.
Fiber* take_ready() {
  if (ready_count == 0) barriers::report_deadlock();
  current = ready[--ready_count];
  emulator_place.thread = threads[current].index;
  return std::exchange(threads[current].fiber, nullptr);
}

// Whoever switches to an idle fiber has chosen a thread for it to start.
void run_threads() {
  for (;;) {
    running.kernel->entry(reinterpret_cast<const void*>(running.arguments.start));
    barriers::leave();
    if (Fiber* next = --unfinished == 0 ? &host : take_ready()) {
      idle.push_back(active);
      switch_to(*next);
    }
  }
}

void run_next() {
  Fiber* next = take_ready();
  if (!next) {
    if (idle.empty()) idle.push_back(new Fiber(run_threads));
    next = idle.back();
    idle.pop_back();
  }
  switch_to(*next);
}

void run_block() {
  for (const Span& variable : running.kernel->shared)
    heap::poison(reinterpret_cast<void*>(variable.start), variable.bytes);
  barriers::reset();
  unfinished = count;
  wake_block();
  run_next();
}

}  // namespace

int current_thread() { return current; }
int thread_count() { return count; }

void suspend() {
  threads[current].fiber = active;
  run_next();
}

void wake_lanes(int warp, uint32_t lanes) {
  const uint64_t bits = random_bits();
  const uint32_t first = bits >> 32, stride = bits | 1;
  for (uint32_t i = 0; i < kWarpSize; ++i) {
    const int lane = static_cast<int>((first + i * stride) % kWarpSize);
    if (lanes >> lane & 1) ready[ready_count++] = warp * kWarpSize + lane;
  }
}

void wake_block() {
  scrambled((count + kWarpSize - 1) / kWarpSize, [](int warp) { wake_lanes(warp, barriers::lanes_of(warp)); });
}

}  // namespace scheduler

void run_grid(const Kernel& kernel, int device, Dim3 grid, Dim3 block, Span arguments) {
  running = {&kernel, device, arguments, {}};
  emulator_place.grid_size = grid;
  emulator_place.block_size = block;
  scheduler::count = static_cast<int>(block.volume());
  for (int i = 0; i < scheduler::count; ++i) scheduler::threads[i] = {block.at(i), nullptr};
  scheduler::scrambled(grid.volume(), [&](uint64_t index) {
    emulator_place.block = grid.at(index);
    scheduler::run_block();
  });
}

void kernel_fault(const char* format, ...) {
  char what[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  const Dim3 thread = emulator_place.thread, block = emulator_place.block;
  misuse("kernel \"%s\": thread (%u, %u, %u) of block (%u, %u, %u) %s", running.kernel->name, thread.x, thread.y,
         thread.z, block.x, block.y, block.z, what);
}

}  // namespace emulator
