#include "kernels/cuda/arrangement.h"

#include <algorithm>
#include <tuple>

#include "core/check.h"

namespace astern::kernels::cuda {
namespace {

using enum Instruction::Kind;
using Loops = SmallVector<int, 8>;

// Packs would run a larger body out of registers, and multiply the time that it takes to compile.
constexpr int kMostPackedAccesses = 24;
constexpr size_t kMostPackedInstructions = 400;

SmallVector<Use, 8> find_uses(const LoopNest& nest) {
  SmallVector<Use, 8> uses(nest.num_accesses);
  for (const Instruction& instruction : nest.body) {
    if (instruction.access < 0 || instruction.kind == kPosition) continue;
    ASTERN_ASSERT(instruction.access < nest.num_accesses && !is_scatter(instruction));
    Use& use = uses[instruction.access];
    ASTERN_ASSERT(!use.touches_memory() || use.dtype == instruction.dtype);
    use.dtype = instruction.dtype;
    (instruction.kind == kLoad ? use.is_loaded : instruction.kind == kStore ? use.is_stored : use.is_gathered) = true;
  }
  return uses;
}

/// Makes innermost the loop along which the most memory traffic has its smallest stride. The other loops are ordered by
/// the strides of the access with the most traffic.
void order_by_traffic(const LoopNest& nest, ArrayRef<Use> uses, Loops& loops) {
  SmallVector<double, 8> votes(nest.extents.size());
  IntArrayRef heaviest;
  double most = 0;
  for (int access = 0; access < nest.num_accesses; ++access) {
    if (!uses[access].touches_memory()) continue;
    const IntArrayRef strides = nest.strides_of(access);
    // A strided write costs more than a strided read.
    double traffic = static_cast<double>(elementSize(uses[access].dtype)) * (uses[access].is_stored ? 1.5 : 1);
    int closest = -1;
    for (const int loop : loops) {
      if (strides[loop] == 0) continue;
      traffic *= static_cast<double>(nest.extents[loop]);
      if (closest < 0 || strides[loop] <= strides[closest]) closest = loop;
    }
    if (closest < 0) continue;
    votes[closest] += traffic;
    if (traffic > most) std::tie(most, heaviest) = std::pair(traffic, strides);
  }
  if (most == 0) return;

  int innermost = loops[0];
  for (const int loop : loops) innermost = votes[loop] >= votes[innermost] ? loop : innermost;
  std::ranges::sort(
      loops, {}, [&](int loop) { return std::tuple(loop == innermost, heaviest[loop] != 0, -heaviest[loop], loop); });
}

/// Appends the extents of the kept or the reduced runs of loops, and the innermost loop of each.
void merge(const LoopNest& nest, const Loops& loops, bool reduced, Dims& extents, Loops& runs) {
  const size_t first = runs.size();
  for (const int loop : loops) {
    if (contains(nest.reduced, loop) != reduced) continue;
    if (runs.size() > first && is_one_run(nest, runs.back(), loop)) {
      extents.back() *= nest.extents[loop];
      runs.back() = loop;
    } else {
      extents.push_back(nest.extents[loop]);
      runs.push_back(loop);
    }
  }
}

int16_t find_pattern(IntArrayRef strides, Arrangement& result) {
  Structure& structure = result.structure;
  for (size_t known = 0; known < structure.patterns.size(); ++known) {
    if (result.strides_of(known) == strides) return static_cast<int16_t>(known);
  }
  Pattern pattern{.is_dense = structure.vector_loop >= 0 && strides[structure.vector_loop] == 1};
  for (size_t loop = 0; loop < strides.size(); ++loop) pattern.loops |= DimSet{strides[loop] != 0} << loop;
  structure.patterns.push_back(pattern);
  result.strides.append(strides);
  return static_cast<int16_t>(structure.patterns.size() - 1);
}

/// Chooses as many lanes as make 16 bytes of the narrowest element, but at most 4.
int choose_lanes(const LoopNest& nest, const Structure& structure) {
  if (structure.vector_loop < 0 || nest.body.size() > kMostPackedInstructions) return 1;
  int moving = 0;
  bool has_narrow = false;
  for (const Use& use : structure.uses) {
    if (!use.touches_memory() || !contains(structure.patterns[use.pattern].loops, structure.vector_loop)) continue;
    ++moving;
    has_narrow |= elementSize(use.dtype) < 8;
  }
  return moving > kMostPackedAccesses ? 1 : has_narrow ? 4 : 2;
}

// Whether an index may need more than 31 bits. It is worked out in floating point, since the strides of a position have
// no bound.
bool is_huge(const Arrangement& arrangement) {
  double largest = 1;
  for (const int64_t extent : arrangement.extents) largest *= static_cast<double>(std::max<int64_t>(extent, 1));
  for (size_t pattern = 0; pattern < arrangement.structure.patterns.size(); ++pattern) {
    double last = 0;
    for (size_t loop = 0; const int64_t stride : arrangement.strides_of(pattern)) {
      last += static_cast<double>(stride) * static_cast<double>(arrangement.extents[loop++] - 1);
    }
    largest = std::max(largest, last);
  }
  return largest >= 0x1p31;
}

}  // namespace

Arrangement arrange(const LoopNest& nest) {
  Arrangement result;
  Structure& structure = result.structure;
  structure.uses = find_uses(nest);
  structure.has_points = std::ranges::count(nest.extents, 0) == 0;
  Loops loops, runs;
  for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
    if (nest.extents[loop] > 1) loops.push_back(static_cast<int>(loop));
  }
  if (loops.size() > 1) order_by_traffic(nest, structure.uses, loops);

  merge(nest, loops, false, result.extents, runs);
  structure.num_kept = static_cast<int>(runs.size());
  SmallVector<bool, 32> moves;
  if (structure.has_points) {
    merge(nest, loops, true, result.extents, runs);
    const bool ends_reduced = !loops.empty() && contains(nest.reduced, loops.back());
    structure.vector_loop = (ends_reduced ? static_cast<int>(runs.size()) : structure.num_kept) - 1;
  } else {
    moves = moves_along_reduced(nest);
    result.extents.push_back(0);
  }
  structure.num_loops = static_cast<int>(result.extents.size());

  for (int access = 0; access < nest.num_accesses; ++access) {
    Dims strides;
    for (const int loop : runs) strides.push_back(nest.strides_of(access)[loop]);
    if (!structure.has_points) strides.push_back(moves[access] ? 1 : 0);
    structure.uses[access].pattern = find_pattern(strides, result);
  }
  structure.lanes = choose_lanes(nest, structure);
  structure.is_huge = is_huge(result);
  return result;
}

}  // namespace astern::kernels::cuda
