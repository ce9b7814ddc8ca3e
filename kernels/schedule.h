// When each value of a loop nest can be computed. Every back end walks a row in the passes that this lays out.
#pragma once

#include <vector>

#include "kernels/loop_nest.h"

namespace astern::kernels {

/// Positions in the body, in order, but with writes last, so that loads see the old contents.
using Steps = std::vector<int16_t>;

/// One walk over the reduced loops, and what precedes it.
struct Pass {
  Steps before;      // The row's values that the earlier passes have made possible.
  Steps inside;      // What is computed at each point. Values that several passes need are computed in each.
  Steps reductions;  // What is accumulated from them.
};

struct Schedule {
  std::vector<Pass> passes;  // Only the last one writes.
  Steps after;               // The rest of the row's values, and its writes. All there is if nothing is reduced.
};

/// `moves` says of each access whether it moves along a reduced loop. If those have no points, each reduction is left
/// at its identity, and nothing that feeds it is computed.
Schedule schedule(ArrayRef<Instruction> body, ArrayRef<bool> moves, bool has_points);

}  // namespace astern::kernels
