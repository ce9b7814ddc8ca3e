// The order in which a GPU walks a nest's loops, and the little that its code needs to know of them.
//
// A thread takes several points of one loop, the vector loop, at a time. Those points are a pack, and each is one of
// its lanes. A team is the threads of one block that share the reduced loops of a row.
#pragma once

#include "kernels/loop_nest.h"

namespace astern::kernels::cuda {

/// A list of strides, one for each loop. Accesses with the same strides share a pattern, and so share their index
/// arithmetic.
struct Pattern {
  DimSet loops = 0;       // The loops along which it moves.
  bool is_dense = false;  // Whether its stride along the vector loop is 1.
};

/// What the body does with an access.
struct Use {
  int16_t pattern = 0;
  Dtype dtype = kInt64;
  bool is_loaded = false, is_stored = false, is_gathered = false;

  bool touches_memory() const { return is_loaded || is_stored || is_gathered; }
};

/// Generated code depends only on this and the nest's body. Loops are numbered from the outermost; the kept ones come
/// first.
struct Structure {
  int num_loops = 0;
  int num_kept = 0;
  // The innermost reduced loop if sums run along rows in memory, and otherwise the innermost kept loop. Neighbouring
  // threads take neighbouring packs of it.
  int vector_loop = -1;
  int lanes = 1;           // The points in a pack.
  bool has_points = true;  // Whether the reduced loops have points. If not, one empty loop stands for them all.
  bool is_huge = false;    // Whether indices need more than 31 bits.
  SmallVector<Pattern, 4> patterns;
  SmallVector<Use, 8> uses;  // By access.

  /// Whether there are points for several threads of a row to share.
  bool has_teams() const { return has_points && num_loops > num_kept; }
  bool packs_reduced_loop() const { return vector_loop >= num_kept; }
  const Pattern& pattern_of(int access) const { return patterns[uses[access].pattern]; }
};

struct Arrangement {
  Structure structure;
  Dims extents;
  SmallVector<int64_t, 16> strides;  // For each pattern, a row with a stride for each loop.

  IntArrayRef strides_of(size_t pattern) const { return {strides.data() + pattern * extents.size(), extents.size()}; }
};

/// Drops loops of one point, picks the vector loop, and merges neighbours that are one run in memory. The nest must
/// have no scatter, and its kept loops must have points.
Arrangement arrange(const LoopNest& nest);

}  // namespace astern::kernels::cuda
