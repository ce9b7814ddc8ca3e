#include "kernels/cuda/nest_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/check.h"
#include "kernels/cuda/op_source.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

constexpr size_t kNumCounts = 10;
constexpr const char* kCounts = R"(Index rows, points, team_bits, blocks, pieces, first_block;
Index length, pack_gap, lane_gap, is_aligned;  // Of the vector loop.
)";

uint64_t word_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

bool moves_packs(const Structure& structure, const Use& use) {
  return (use.is_loaded || use.is_stored) && structure.patterns[use.pattern].is_dense;
}

void append_operands(const NestTask& task, Words& words) {
  const Structure& structure = task.arrangement.structure;
  const size_t start = words.size();
  for (size_t access = 0; access < task.buffers.size(); ++access) {
    const Use& use = structure.uses[access];
    const Buffer& buffer = task.buffers[access];
    if (!use.touches_memory()) continue;
    if (!buffer.is_on_host) {
      words.append({word_of(buffer.data), static_cast<uint64_t>(buffer.size)});
      continue;
    }
    const bool moves = structure.patterns[use.pattern].loops != 0;
    ASTERN_ASSERT(!use.is_stored && !use.is_gathered);
    ASTERN_ASSERT(!moves || !structure.has_points ||
                  (task.device_address != nullptr && task.arrangement.extents == Dims{1}));
    uint64_t value = 0;
    std::memcpy(&value, buffer.data, elementSize(use.dtype));
    words.append({moves ? word_of(task.device_address) + sizeof value * (words.size() + 1 - start) : 0, value});
  }
}

/// Whether packs of neighbours would start at the same alignment in every run of the vector loop.
bool strides_suit_packs(const Arrangement& arrangement) {
  const Structure& structure = arrangement.structure;
  return std::ranges::all_of(structure.uses, [&](const Use& use) {
    if (!moves_packs(structure, use)) return true;
    const auto is_odd = [&](int64_t stride) { return stride % structure.lanes != 0; };
    // The one exception is the vector loop's stride of 1.
    return std::ranges::count_if(arrangement.strides_of(use.pattern), is_odd) <= 1;
  });
}

bool addresses_suit_packs(const Structure& structure, ArrayRef<Buffer> buffers) {
  for (size_t access = 0; access < buffers.size(); ++access) {
    const Use& use = structure.uses[access];
    const size_t alignment = std::min<size_t>(elementSize(use.dtype) * structure.lanes, 16);
    if (moves_packs(structure, use) && word_of(buffers[access].data) % alignment != 0) return false;
  }
  return true;
}

/// Appends a divisor with the multiplier and the shift that divide by it, for dividends below 2^31, by the method of
/// Granlund and Montgomery (1994).
void append_divisor(int64_t value, bool is_huge, SmallVector<int64_t, 48>& indices) {
  if (is_huge || value == 0) return indices.append({value, 0, 0});
  const auto shift = static_cast<int64_t>(std::bit_width<uint64_t>(value - 1));
  indices.append({value, (((int64_t{1} << shift) - value) << 32) / value + 1, shift});
}

SmallVector<int64_t, 48> indices_of(const NestTask& task) {
  const auto& [structure, extents, strides] = task.arrangement;
  const LaunchShape& shape = task.shape;
  const int64_t length = structure.vector_loop < 0 ? 1 : extents[structure.vector_loop];
  const int64_t packs = divide_up(length, structure.lanes);
  // If a pack cannot be moved as a whole, its lanes are spread out along the loop, so that a warp's accesses still
  // coalesce. But which points a thread adds up must not depend on an address, so for a reduced loop only the strides
  // decide that.
  const bool could_align = strides_suit_packs(task.arrangement);
  const bool is_aligned = could_align && addresses_suit_packs(structure, task.buffers);
  const bool are_neighbours = structure.packs_reduced_loop() ? could_align : is_aligned;

  SmallVector<int64_t, 48> indices{shape.rows,   shape.points, shape.team_bits,
                                   shape.blocks, shape.pieces, task.first_block};
  indices.append({length, are_neighbours ? structure.lanes : 1, are_neighbours ? 1 : packs, is_aligned ? 1 : 0});
  for (int loop = 0; loop < structure.num_loops; ++loop) {
    append_divisor(loop == structure.vector_loop ? packs : extents[loop], structure.is_huge, indices);
  }
  indices.append(strides);
  return indices;
}

}  // namespace

std::string task_source(const Structure& structure) {
  std::string text = "\nstruct NestTask {\n";
  for (size_t access = 0; access < structure.uses.size(); ++access) {
    const Use& use = structure.uses[access];
    if (use.touches_memory()) text += fmt::format("Operand<{}> x{};\n", element_type(use.dtype), access);
  }
  text += fmt::format("u64* partials;\nFault* fault;\n{}", kCounts);
  if (structure.num_loops > 0) {
    text += fmt::format("Divisor extents[{}];\n", structure.num_loops);
    if (!structure.patterns.empty())
      text += fmt::format("Index strides[{}][{}];\n", structure.patterns.size(), structure.num_loops);
  }
  return text + fmt::format("}};\nstatic_assert(sizeof(NestTask) == {});\n", sizeof(uint64_t) * task_words(structure));
}

size_t task_words(const Structure& structure) {
  const size_t indices = kNumCounts + (3 + structure.patterns.size()) * structure.num_loops;
  return 2 * std::ranges::count_if(structure.uses, &Use::touches_memory) + 2 +
         (structure.is_huge ? indices : (indices + 1) / 2);
}

bool needs_device_address(const Structure& structure, ArrayRef<Buffer> buffers) {
  for (int access = 0; access < std::ssize(buffers); ++access) {
    if (buffers[access].is_on_host && structure.pattern_of(access).loops != 0) return true;
  }
  return false;
}

void append_task(const NestTask& task, Words& words) {
  ASTERN_ASSERT(task.buffers.size() == task.arrangement.structure.uses.size());
  append_operands(task, words);
  words.append({word_of(task.partials), word_of(task.fault)});
  const SmallVector<int64_t, 48> indices = indices_of(task);
  for (size_t i = 0; i < indices.size(); ++i) {
    if (task.arrangement.structure.is_huge)
      words.push_back(indices[i]);
    else if (i % 2 == 0)
      words.push_back(static_cast<uint32_t>(indices[i]));
    else
      words.back() |= static_cast<uint64_t>(indices[i]) << 32;
  }
}

}  // namespace astern::kernels::cuda
