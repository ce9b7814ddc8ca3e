#include "kernels/schedule.h"

#include <algorithm>

#include "core/check.h"

namespace astern::kernels {
namespace {

using enum Instruction::Kind;

struct Level {
  bool is_inner = false;  // Whether it varies along the reduced loops.
  int depth = 0;          // How many passes must end before it can be computed.
};

std::vector<Level> levels_of(ArrayRef<Instruction> body, ArrayRef<bool> moves) {
  std::vector<Level> levels;
  levels.reserve(body.size());
  for (const Instruction& instruction : body) {
    Level level{.is_inner = instruction.access >= 0 && moves[instruction.access]};
    for (const int16_t arg : instruction.args) {
      if (arg >= 0) level = {level.is_inner || levels[arg].is_inner, std::max(level.depth, levels[arg].depth)};
    }
    levels.push_back(instruction.kind == kReduce ? Level{.depth = level.depth + 1} : level);
  }
  return levels;
}

bool has_effect(const Instruction& instruction) {
  return is_write(instruction) || (instruction.kind == kMap && can_fault(instruction.op, instruction.dtype));
}

template <class Predicate>
Steps select(ArrayRef<Instruction> body, const Predicate& is_wanted) {
  Steps steps;
  for (const bool writes : {false, true}) {
    for (size_t i = 0; i < body.size(); ++i) {
      if (is_write(body[i]) == writes && is_wanted(i)) steps.push_back(static_cast<int16_t>(i));
    }
  }
  return steps;
}

/// Marks the roots, and all that they are made from, without looking behind the values that `is_given`.
template <class IsRoot, class IsGiven>
std::vector<char> needed_by(ArrayRef<Instruction> body, const IsRoot& is_root, const IsGiven& is_given) {
  std::vector<char> needed(body.size());
  for (size_t i = body.size(); i-- > 0;) {
    if (is_root(i))
      needed[i] = true;
    else if (!needed[i] || is_given(i))
      continue;
    for (const int16_t arg : body[i].args) {
      if (arg >= 0) needed[arg] = true;
    }
  }
  return needed;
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
  ASTERN_ASSERT(accepts(map.op, dtype));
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
  const std::vector<Level> levels = levels_of(nest.body, moves);
  for (const Instruction& write : nest.body) {
    if (is_scatter(write)) ASTERN_ASSERT(nest.reduced == 0 && std::ranges::count_if(nest.body, is_write) == 1);
    if (write.kind != kStore || std::ranges::count(nest.extents, 0) > 0) continue;
    ASTERN_ASSERT(moves[write.access] || !levels[write.args[0]].is_inner);
    for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
      const bool must_move = nest.extents[loop] > 1 && (moves[write.access] || !contains(nest.reduced, loop));
      ASTERN_ASSERT(!must_move || nest.strides_of(write.access)[loop] != 0);
    }
  }
}

}  // namespace

Schedule schedule(ArrayRef<Instruction> body, ArrayRef<bool> moves, bool has_points) {
  const std::vector<Level> levels = levels_of(body, moves);
  const auto is_row = [&](size_t i) { return !levels[i].is_inner; };
  const auto is_reduction = [&](size_t i) { return body[i].kind == kReduce; };
  const std::vector<char> live = needed_by(
      body, [&](size_t i) { return has_effect(body[i]) && (has_points || (is_row(i) && is_write(body[i]))); },
      [&](size_t i) { return !has_points && is_reduction(i); });

  int num_passes = 0;
  for (size_t i = 0; i < body.size(); ++i) {
    if (live[i]) num_passes = std::max(num_passes, levels[i].depth + (is_row(i) ? 0 : 1));
  }
  const auto row_values = [&](int depth) {
    return select(body, [&](size_t i) {
      const int due = is_write(body[i]) ? num_passes : levels[i].depth;
      return live[i] && is_row(i) && !is_reduction(i) && due == depth;
    });
  };

  Schedule result;
  for (int depth = 0; depth < num_passes; ++depth) {
    const auto accumulates = [&](size_t i) { return live[i] && is_reduction(i) && levels[i].depth == depth + 1; };
    const auto is_root = [&](size_t i) {
      // An op that can fault runs in its first pass, so that no later one goes on with a bad value.
      const int due = is_write(body[i]) ? num_passes - 1 : levels[i].depth;
      return has_points && (accumulates(i) || (!is_row(i) && has_effect(body[i]) && due == depth));
    };
    const std::vector<char> needed = needed_by(body, is_root, is_row);
    result.passes.push_back({.before = row_values(depth),
                             .inside = select(body, [&](size_t i) { return needed[i] && !is_row(i); }),
                             .reductions = select(body, accumulates)});
  }
  result.after = row_values(num_passes);
  return result;
}

void validate(const LoopNest& nest) {
  ASTERN_ASSERT(nest.extents.size() <= kMostDimensions);
  ASTERN_ASSERT(nest.strides.size() == nest.num_accesses * nest.extents.size());
  for (const int64_t extent : nest.extents) ASTERN_ASSERT(extent >= 0);
  for (const int64_t stride : nest.strides) ASTERN_ASSERT(stride >= 0);
  for (size_t i = 0; i < nest.body.size(); ++i) validate_operands(nest, static_cast<int>(i));
  validate_writes(nest);
}

SmallVector<bool, 32> moves_along_reduced(const LoopNest& nest) {
  SmallVector<bool, 32> moves(nest.num_accesses, false);
  for (int access = 0; access < nest.num_accesses; ++access) {
    for (size_t loop = 0; loop < nest.extents.size(); ++loop) {
      moves[access] |= contains(nest.reduced, loop) && nest.extents[loop] != 1 && nest.strides_of(access)[loop] != 0;
    }
  }
  return moves;
}

}  // namespace astern::kernels
