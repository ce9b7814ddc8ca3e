// The order in which the CPU walks a nest's loops, and the little that its code needs to know of them. The vector loop
// is the loop whose neighbouring points go in the lanes of a vector.
#pragma once

#include "kernels/loop_nest.h"

namespace astern::kernels::cpu {

/// How an access moves along the loops.
struct AccessPattern {
  /// The strides along the vector loop that need no gather: from `kDense` to `kMostSpaced`, which stand for themselves,
  /// and a repeating access, which gives each element to two lanes.
  static constexpr uint64_t kDense = 1, kMostSpaced = 4, kRepeating = 5;
  /// With an unrolled loop, this is the only one besides `kDense`. The stride along that loop is 1, and unless the
  /// access is a gather, each row follows the one before.
  static constexpr uint64_t kInterleaved = 2;

  uint64_t loops : 61;       // The loops along which the access moves, one bit each.
  uint64_t stride_kind : 3;  // One of the above, or 0 for any other stride.

  bool is_spaced() const { return stride_kind > kDense && stride_kind <= kMostSpaced; }
  bool operator==(const AccessPattern&) const = default;
};

/// Generated code depends only on this, the nest's body and the target. Loops are numbered from the outermost; the kept
/// ones come first.
struct Structure {
  static constexpr int kMostUnrolled = 4;

  int num_loops = 0;
  int num_kept = 0;
  // The innermost reduced loop if sums run along rows in memory, and otherwise the innermost kept loop.
  int vector_loop = 0;
  // If not 0, the extent of the innermost loop, which is unrolled. The vector loop is the one before, and is kept.
  int unrolled = 0;
  SmallVector<AccessPattern, 8> patterns;

  bool operator==(const Structure&) const = default;
};

struct Arrangement {
  Structure structure;
  Dims extents;
  SmallVector<int64_t, 24> strides;  // For each loop, a row with a stride for each access.
  bool is_separable = false;         // As in the nest.
};

/// Drops loops of one point, puts those with small strides innermost, and merges neighbours that are one run in memory.
/// An innermost loop of two points is also merged with the next if the only obstacle is loads that do not move along
/// it, which become repeating accesses. Any other that is very short is unrolled, or else gives way to a long one. At
/// least one loop remains. The nest must have points.
Arrangement arrange(const LoopNest& nest);

}  // namespace astern::kernels::cpu
