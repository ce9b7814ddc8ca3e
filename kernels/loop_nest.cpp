#include "kernels/loop_nest.h"

#include <algorithm>

#include "core/check.h"

namespace astern::kernels {
namespace {

using enum Instruction::Kind;

DimSet moving_loops(const LoopNest& nest, int access) {
  DimSet loops = 0;
  for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
    loops |= DimSet{nest.extents[loop] != 1 && nest.strides_of(access)[loop] != 0} << loop;
  }
  return loops;
}

Dtype operand_dtype(const LoopNest& nest, const Instruction& instruction, int operand) {
  return nest.body[instruction.args[operand]].dtype;
}

int arity(const Instruction& instruction) {
  if (instruction.kind == kMap) return info(instruction.op).arity;
  if (instruction.kind == kLoad || instruction.kind == kPosition) return 0;
  return is_scatter(instruction) ? 2 : 1;
}

void validate_map(const LoopNest& nest, const Instruction& map) {
  const int count = arity(map);
  const Dtype dtype = operand_dtype(nest, map, count - 1);
  for (int i = 0; i < count; ++i) {
    ASTERN_ASSERT(operand_dtype(nest, map, i) == (map.op == Op::kWhere && i == 0 ? kBool : dtype));
  }
  ASTERN_ASSERT(accepts(map.op, dtype) && (!is_narrow(dtype) || map.op == Op::kCopy || map.op == Op::kWhere));
  ASTERN_ASSERT(map.op == Op::kCopy || map.dtype == result_dtype(map.op, dtype));
}

void validate_operands(const LoopNest& nest, int position) {
  const Instruction& instruction = nest.body[position];
  const int count = arity(instruction);
  for (int i = 0; i < 3; ++i) {
    const int arg = instruction.args[i];
    ASTERN_ASSERT(i < count ? arg >= 0 && arg < position && !is_write(nest.body[arg]) : arg == -1);
  }
  const bool has_access = instruction.kind != kMap && instruction.kind != kReduce;
  ASTERN_ASSERT(has_access ? instruction.access >= 0 && instruction.access < nest.num_accesses
                           : instruction.access == -1);

  if (instruction.kind == kMap) validate_map(nest, instruction);
  if (instruction.kind == kPosition) ASTERN_ASSERT(instruction.dtype == kInt64);
  if (instruction.kind == kGather || is_scatter(instruction)) {
    ASTERN_ASSERT(operand_dtype(nest, instruction, 0) == kInt64);
  }
  if (instruction.kind == kReduce || is_write(instruction)) {
    ASTERN_ASSERT(operand_dtype(nest, instruction, count - 1) == instruction.dtype);
  }
}

void validate_writes(const LoopNest& nest) {
  const SmallVector<bool, 32> moves = moves_along_reduced(nest);
  const std::vector<DimSet> changing = changing_loops(nest);
  for (const Instruction& write : nest.body) {
    if (is_scatter(write)) ASTERN_ASSERT(nest.reduced == 0 && std::ranges::count_if(nest.body, is_write) == 1);
    if (write.kind != kStore || std::ranges::count(nest.extents, 0) > 0) continue;
    ASTERN_ASSERT(moves[write.access] || (changing[write.args[0]] & nest.reduced) == 0);
    for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
      const bool must_move = nest.extents[loop] > 1 && (moves[write.access] || !contains(nest.reduced, loop));
      ASTERN_ASSERT(!must_move || nest.strides_of(write.access)[loop] != 0);
    }
  }
}

}  // namespace

SmallVector<bool, 32> moves_along_reduced(const LoopNest& nest) {
  SmallVector<bool, 32> moves;
  for (int access = 0; access < nest.num_accesses; ++access) {
    moves.push_back((moving_loops(nest, access) & nest.reduced) != 0);
  }
  return moves;
}

std::vector<DimSet> changing_loops(const LoopNest& nest) {
  std::vector<DimSet> all;
  all.reserve(nest.body.size());
  for (const Instruction& instruction : nest.body) {
    DimSet loops = instruction.access < 0 ? 0 : moving_loops(nest, instruction.access);
    for (const int16_t arg : instruction.args) loops |= arg < 0 ? 0 : all[arg];
    all.push_back(instruction.kind == kReduce ? loops & ~nest.reduced : loops);
  }
  return all;
}

void validate(const LoopNest& nest) {
  ASTERN_ASSERT(nest.extents.size() <= kMostDimensions);
  ASTERN_ASSERT(nest.strides.size() == nest.num_accesses * nest.extents.size());
  for (const int64_t extent : nest.extents) ASTERN_ASSERT(extent >= 0);
  for (const int64_t stride : nest.strides) ASTERN_ASSERT(stride >= 0);
  for (size_t i = 0; i < nest.body.size(); ++i) validate_operands(nest, static_cast<int>(i));
  validate_writes(nest);
}

}  // namespace astern::kernels
