// When each value of a loop nest can be computed. A reduction must be complete before its result is used, so a row (see
// kernels/loop_nest.h) may need several passes over its reduced loops; softmax needs three. Every back end computes a
// row in the passes that are laid out here.
#pragma once

#include <vector>

#include "kernels/loop_nest.h"

namespace astern::kernels {

/// Instructions, by their positions in the body. They are in the body's order, but with writes last, so that loads see
/// the old contents.
using InstructionList = std::vector<int16_t>;

/// One pass over the reduced loops of a row, and what precedes it.
struct RowPass {
  InstructionList before;      // The row's values that can be computed once the earlier passes have ended.
  InstructionList inside;      // What is computed at each point. A value that several passes need is computed in each.
  InstructionList reductions;  // The reductions that this pass accumulates.
};

struct RowSchedule {
  std::vector<RowPass> passes;  // Only the last pass writes to memory.
  // The rest of the row's values, and its writes. If nothing is reduced, every instruction that runs is here.
  InstructionList after;
};

/// `moves` says of each access whether it moves along a reduced loop. `has_points` is false if the reduced loops are
/// empty; each reduction is then left at its identity, and nothing that feeds it is computed.
RowSchedule schedule_row(ArrayRef<Instruction> body, ArrayRef<bool> moves, bool has_points);

}  // namespace astern::kernels
