#include "kernels/cpu/arrangement.h"

#include <algorithm>

namespace astern::kernels::cpu {
namespace {

using Loops = SmallVector<int, 8>;

/// How much it matters that an access is dense. A strided write costs several strided reads, and an access that is made
/// once for each row counts for little beside those of the row's points.
int64_t weight_of(const LoopNest& nest, const Instruction& instruction) {
  constexpr int64_t kRead = 2, kWrite = 7, kMostRepeats = 64;
  const IntArrayRef strides = nest.strides_of(instruction.access);
  int64_t repeats = 1;
  for (size_t loop = 0; loop < strides.size() && repeats < kMostRepeats; ++loop) {
    if (contains(nest.reduced, loop) && strides[loop] != 0) repeats *= nest.extents[loop];
  }
  return (is_write(instruction) ? kWrite : kRead) * std::min(repeats, kMostRepeats);
}

/// Positive if the accesses' strides favour putting loop `a` inside loop `b`, negative if they favour the reverse, and
/// zero if they favour neither.
int64_t preference(const LoopNest& nest, int a, int b) {
  int64_t votes = 0;
  for (const Instruction& instruction : nest.body) {
    if (instruction.access < 0 || instruction.kind == Instruction::Kind::kPosition) continue;
    const IntArrayRef strides = nest.strides_of(instruction.access);
    if (strides[a] == 0 || strides[b] == 0 || strides[a] == strides[b]) continue;
    votes += (strides[a] < strides[b] ? 1 : -1) * weight_of(nest, instruction);
  }
  return votes;
}

/// An insertion sort by `preference`, in which a loop may move past others for which there is no preference.
void order_by_strides(const LoopNest& nest, Loops& loops) {
  for (size_t i = 1; i < loops.size(); ++i) {
    size_t place = i;
    for (size_t j = i; j-- > 0;) {
      const int64_t votes = preference(nest, loops[j], loops[i]);
      if (votes < 0) break;
      if (votes > 0) place = j;
    }
    std::rotate(loops.begin() + place, loops.begin() + i, loops.begin() + i + 1);
  }
}

/// Two innermost loops that together have only a few points would leave most lanes empty. If the next is long, it takes
/// their place, and their accesses are then spaced.
void skip_short_pair(const LoopNest& nest, Loops& loops) {
  constexpr int64_t kLeastLength = 8;
  if (loops.size() < 3 || nest.reduced != 0) return;
  int* const first = loops.end() - 3;
  if (nest.extents[first[1]] * nest.extents[first[2]] <= static_cast<int64_t>(AccessPattern::kMostSpaced) &&
      nest.extents[first[0]] >= kLeastLength && !is_one_run(nest, first[1], first[2]) &&
      !is_one_run(nest, first[0], first[1]))
    std::rotate(first, first + 1, loops.end());
}

/// Appends the kept or the reduced loops.
void append_loops(const LoopNest& nest, const Loops& loops, bool reduced, Arrangement& result) {
  int previous = -1;
  for (const int loop : loops) {
    if (contains(nest.reduced, loop) != reduced) continue;
    if (previous < 0 || !is_one_run(nest, previous, loop)) {
      result.extents.push_back(1);
      result.strides.resize(result.strides.size() + nest.num_accesses);
    }
    result.extents.back() *= nest.extents[loop];
    int64_t* strides = result.strides.end() - nest.num_accesses;
    for (int access = 0; access < nest.num_accesses; ++access) strides[access] = nest.strides_of(access)[loop];
    previous = loop;
  }
}

/// Merges a vector loop of two points, which would leave most lanes empty, with the loop outside it. Returns, for each
/// access, whether it now repeats; the list is empty if the loops were not merged.
SmallVector<bool, 32> fold_pairs(const LoopNest& nest, Arrangement& result) {
  Structure& structure = result.structure;
  const int inner = structure.vector_loop;
  if (result.extents[inner] != 2 || inner == 0 || inner == structure.num_kept) return {};
  const int count = nest.num_accesses;
  int64_t* const strides = &result.strides[static_cast<size_t>(inner) * count];
  int64_t* const outer_strides = strides - count;
  SmallVector<bool, 32> repeats(count, false);
  for (const Instruction& instruction : nest.body) {
    const int access = instruction.access;
    if (access < 0 || outer_strides[access] == 2 * strides[access]) continue;
    if (instruction.kind != Instruction::Kind::kLoad || outer_strides[access] != 1 || strides[access] != 0) return {};
    repeats[access] = true;
  }

  for (int access = 0; access < count; ++access) outer_strides[access] = repeats[access] ? 1 : strides[access];
  std::copy(strides + count, result.strides.end(), strides);
  result.strides.resize(result.strides.size() - count);
  result.extents.erase_at(inner);
  result.extents[inner - 1] *= 2;
  if (inner < structure.num_kept) --structure.num_kept;
  --structure.num_loops;
  --structure.vector_loop;
  return repeats;
}

void unroll_short_rows(const LoopNest& nest, Arrangement& result) {
  constexpr int64_t kLeastRows = 32;
  constexpr size_t kMostInstructions = 160;  // Each is emitted once for every point of a row.
  Structure& structure = result.structure;
  const int inner = structure.num_loops - 1;
  if (inner == 0 || structure.vector_loop != inner || structure.num_kept < inner ||
      result.extents[inner] > Structure::kMostUnrolled || result.extents[inner - 1] < kLeastRows ||
      nest.body.size() > kMostInstructions)
    return;
  structure.unrolled = static_cast<int>(result.extents[inner]);
  --structure.vector_loop;
  for (const Instruction& instruction : nest.body) {
    if (instruction.access < 0) continue;
    const auto stride = [&](int loop) { return result.strides[loop * nest.num_accesses + instruction.access]; };
    const bool rows_follow = instruction.kind == Instruction::Kind::kGather || stride(inner - 1) == structure.unrolled;
    structure.patterns[instruction.access].stride_kind = stride(inner) == 1 && rows_follow ? AccessPattern::kInterleaved
                                                         : stride(inner - 1) == 1          ? AccessPattern::kDense
                                                                                           : 0;
  }
}

void describe_patterns(int num_accesses, ArrayRef<bool> repeats, Arrangement& result) {
  Structure& structure = result.structure;
  for (int access = 0; access < num_accesses; ++access) {
    const auto stride = [&](int loop) { return result.strides[loop * num_accesses + access]; };
    uint64_t loops = 0;
    for (int loop = 0; loop < structure.num_loops; ++loop) loops |= uint64_t{stride(loop) != 0} << loop;
    const auto stride_kind = static_cast<uint64_t>(stride(structure.vector_loop));
    const bool is_repeating = !repeats.empty() && repeats[access];
    structure.patterns.push_back({loops, is_repeating                                ? AccessPattern::kRepeating
                                         : stride_kind <= AccessPattern::kMostSpaced ? stride_kind
                                                                                     : 0});
  }
}

}  // namespace

Arrangement arrange(const LoopNest& nest) {
  Loops loops;
  for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
    if (nest.extents[loop] > 1) loops.push_back(static_cast<int>(loop));
  }
  const auto is_break = [&](int outer, int inner) { return !is_one_run(nest, outer, inner); };
  const bool is_contiguous = std::ranges::adjacent_find(loops, is_break) == loops.end();
  // A scatter's writes may collide, so their order is fixed.
  if (!is_contiguous && std::ranges::none_of(nest.body, is_scatter)) {
    order_by_strides(nest, loops);
    skip_short_pair(nest, loops);
  }

  Arrangement result;
  if (loops.empty()) {  // A nest of one point uses the code for a contiguous loop.
    result.extents.push_back(1);
    result.strides.resize(nest.num_accesses, 1);
  }
  Structure& structure = result.structure;
  append_loops(nest, loops, false, result);
  structure.num_kept = static_cast<int>(result.extents.size());
  if (nest.reduced != 0) append_loops(nest, loops, true, result);
  structure.num_loops = static_cast<int>(result.extents.size());
  const bool reduces_rows = !loops.empty() && contains(nest.reduced, loops.back());
  structure.vector_loop = (reduces_rows ? structure.num_loops : structure.num_kept) - 1;
  const SmallVector<bool, 32> repeats = fold_pairs(nest, result);
  describe_patterns(nest.num_accesses, repeats, result);
  if (repeats.empty()) unroll_short_rows(nest, result);
  result.is_separable = nest.is_separable;
  return result;
}

}  // namespace astern::kernels::cpu
