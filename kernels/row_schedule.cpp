#include "kernels/row_schedule.h"

#include <algorithm>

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
InstructionList select(ArrayRef<Instruction> body, const Predicate& is_wanted) {
  InstructionList instructions;
  for (const bool writes : {false, true}) {
    for (size_t i = 0; i < body.size(); ++i) {
      if (is_write(body[i]) == writes && is_wanted(i)) instructions.push_back(static_cast<int16_t>(i));
    }
  }
  return instructions;
}

/// Marks the roots, and all the values that they are made from. The search does not go on to the operands of a value
/// for which `is_given` holds.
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

}  // namespace

RowSchedule schedule_row(ArrayRef<Instruction> body, ArrayRef<bool> moves, bool has_points) {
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

  RowSchedule result;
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

}  // namespace astern::kernels
