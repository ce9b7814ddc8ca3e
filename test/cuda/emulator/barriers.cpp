#include "test/cuda/emulator/barriers.h"

#include <bit>

#include "test/cuda/emulator/heap.h"
#include "test/cuda/emulator/kernel.h"
#include "test/cuda/emulator/scheduler.h"

namespace emulator::barriers {
namespace {

// The prelude passes the first four by number.
enum class Meeting { kShuffle, kShuffleUp, kShuffleDown, kShuffleXor, kBallot, kSync };

struct Lane {
  Meeting meeting;
  uint32_t mask;
  int source;
  int line;
  uint64_t value, result;
};

struct Warp {
  uint32_t waiting, exited;
  Lane lanes[kWarpSize];
};

Warp warps[kMostThreads / kWarpSize];

struct {
  int waiting, line, votes, result;
} barrier;

template <class Visit>
void for_each_lane(uint32_t lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// Completes the meeting at which `lane` waits, if all the lanes that it names are there.
void try_to_complete(int warp_index, const Lane& lane) {
  Warp& warp = warps[warp_index];
  const uint32_t present = lane.mask & ~warp.exited;
  if (present & ~warp.waiting) return;
  bool same = true;
  uint32_t votes = 0;
  for_each_lane(present, [&](int i) {
    same &= warp.lanes[i].mask == lane.mask && warp.lanes[i].meeting == lane.meeting;
    votes |= uint32_t{warp.lanes[i].value != 0} << i;
  });
  if (!same) return;
  if (present != lane.mask && lane.meeting < Meeting::kBallot) {
    kernel_fault("is in a warp whose shuffle in line %d names lanes %08x, which have exited or never existed",
                 lane.line, lane.mask & warp.exited);
  }
  for_each_lane(present, [&](int i) {
    Lane& each = warp.lanes[i];
    // What is read from a lane outside the mask is undefined.
    const uint64_t read = present >> each.source & 1 ? warp.lanes[each.source].value : heap::kPoison * 0x1'0000'0001ULL;
    each.result = lane.meeting == Meeting::kBallot ? votes : read;
  });
  warp.waiting &= ~present;
  scheduler::wake_lanes(warp_index, present);
}

uint64_t meet(const Lane& arrival) {
  const int thread = scheduler::current_thread(), index = thread % kWarpSize;
  Warp& warp = warps[thread / kWarpSize];
  if (!(arrival.mask >> index & 1)) kernel_fault("is not in its own mask %08x in line %d", arrival.mask, arrival.line);
  warp.lanes[index] = arrival;
  warp.waiting |= 1U << index;
  try_to_complete(thread / kWarpSize, arrival);
  scheduler::suspend();
  return warp.lanes[index].result;
}

// As PTX's shfl.sync has it: the low five bits of the operand count, and a lane that would read out of range reads
// itself.
int source_of(Meeting shuffle, int lane, int operand, int width) {
  const int first = lane & -width, last = first + width - 1;
  operand &= kWarpSize - 1;
  switch (shuffle) {
    case Meeting::kShuffleUp: return lane - operand >= first ? lane - operand : lane;
    case Meeting::kShuffleDown: return lane + operand <= last ? lane + operand : lane;
    case Meeting::kShuffleXor: return (lane ^ operand) <= last ? lane ^ operand : lane;
    default: return first + (operand & (width - 1));
  }
}

}  // namespace

uint32_t lanes_of(int warp) {
  const int lanes = scheduler::thread_count() - warp * kWarpSize;
  return lanes >= kWarpSize ? ~0U : (1U << lanes) - 1;
}

void reset() {
  for (int i = 0; i * kWarpSize < scheduler::thread_count(); ++i) warps[i].exited = ~lanes_of(i);
}

void leave() {
  const int thread = scheduler::current_thread();
  Warp& warp = warps[thread / kWarpSize];
  warp.exited |= 1U << thread % kWarpSize;
  for_each_lane(warp.waiting, [&](int i) {
    if (warp.waiting >> i & 1) try_to_complete(thread / kWarpSize, warp.lanes[i]);
  });
}

void report_deadlock() {
  for (int i = 0; i * kWarpSize < scheduler::thread_count(); ++i) {
    if (warps[i].waiting == 0) continue;
    const Lane& lane = warps[i].lanes[std::countr_zero(warps[i].waiting)];
    kernel_fault(
        "is in a deadlock: warp %d waits in line %d for lanes %08x, and not all come with the same call and mask", i,
        lane.line, lane.mask);
  }
  kernel_fault("is in a block with a divergent barrier: %d of %d threads reach line %d, and the others have exited",
               barrier.waiting, scheduler::thread_count(), barrier.line);
}

extern "C" {

// Returns how many threads voted yes.
int emulator_sync_threads(int vote, int line) {
  if (barrier.waiting++ == 0) barrier.line = line;
  if (barrier.line != line)
    kernel_fault("reaches a divergent barrier in line %d: others wait in line %d", line, barrier.line);
  barrier.votes += vote != 0;
  if (barrier.waiting == scheduler::thread_count()) {
    barrier = {0, 0, 0, barrier.votes};
    scheduler::wake_block();
  }
  scheduler::suspend();
  return barrier.result;
}

void emulator_sync_warp(uint32_t mask, int line) { meet({Meeting::kSync, mask, 0, line, 0, 0}); }

uint32_t emulator_ballot(uint32_t mask, int vote, int line) {
  return meet({Meeting::kBallot, mask, 0, line, vote != 0, 0});
}

uint64_t emulator_shuffle(Meeting shuffle, uint32_t mask, uint64_t value, int operand, int width, int line) {
  if (width < 1 || width > kWarpSize || (width & (width - 1)))
    kernel_fault("shuffles with width %d in line %d", width, line);
  const int source = source_of(shuffle, scheduler::current_thread() % kWarpSize, operand, width);
  return meet({shuffle, mask, source, line, value, 0});
}

}  // extern "C"
}  // namespace emulator::barriers
