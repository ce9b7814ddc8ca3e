// The order in which the CPU walks a nest's loops, and the little that its code needs to know of them.
#pragma once

#include "kernels/loop_nest.h"

namespace astern::kernels::cpu {

/// How an access follows the loops.
struct Motion {
  /// The ways along the vector loop that need no gather. A repeating access gives each element to two lanes.
  static constexpr uint64_t kDense = 1, kEveryOther = 2, kRepeating = 3;

  uint64_t loops : 62;  // Those along which it moves.
  uint64_t pace : 2;    // One of the above, or 0.

  bool operator==(const Motion&) const = default;
};

/// With the body, all that generated code depends on. Loops are numbered from the outermost; the kept ones come first.
struct Structure {
  int num_loops = 0;
  int num_kept = 0;
  int vector_loop = 0;  // The innermost reduced loop, for rows, or the innermost kept one, for columns.
  SmallVector<Motion, 8> motions;

  bool operator==(const Structure&) const = default;
};

struct Arrangement {
  Structure structure;
  Dims extents;
  SmallVector<int64_t, 24> strides;  // For each loop, a row with one for each access.
};

/// Drops loops of one point, puts those with small strides innermost, and merges neighbours that are one run in memory.
/// An innermost loop of two points joins the next also if loads stand still along it. At least one loop remains. The
/// nest must have points.
Arrangement arrange(const LoopNest& nest);

}  // namespace astern::kernels::cpu
