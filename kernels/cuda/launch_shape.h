// How the points of a nest are shared among threads. It follows from the shape alone, and not from the GPU, so a sum
// has the same bits wherever and whenever it runs.
#pragma once

#include "kernels/cuda/arrangement.h"
#include "kernels/cuda/fixed_source.h"

namespace astern::kernels::cuda {

/// A team of threads in one block takes a row. If that would leave the GPU idle, each row is also cut into pieces, for
/// a team each. Rows and points count whole packs of the vector loop.
struct LaunchShape {
  int64_t rows = 1;
  int64_t points = 1;  // In each row.
  int team_bits = 0;   // The logarithm of a team's size.
  int64_t blocks = 1;  // The blocks for each piece. They loop if there are more rows than teams.
  int64_t pieces = 1;
};

/// Chooses the launch's shape. `has_passes` is false if nothing walks the reduced loops.
LaunchShape choose_launch_shape(const Arrangement& arrangement, bool has_passes);

}  // namespace astern::kernels::cuda
