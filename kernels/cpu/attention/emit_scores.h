// The generated code that stands between attention's matrix products.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/generation.h"
#include "kernels/cpu/matrix.h"

namespace astern::kernels::cpu {

/// Some targets of one head, as rows, and some sources, as columns. All fields have 64 bits. Sums have the wide dtype.
/// Weights and slopes are left in the operands' dtype, each row at the start of the memory that it had.
struct ScoreBlock {
  Matrix products;  // Of queries and keys. The rows are dense, and have room for whole vectors. They become weights.
  Matrix mask, hidden;
  int64_t first_visible;  // How many columns the first row may see. Each later row sees one more.
  double scale, kept_scale;
  int64_t keep_limit, seed;
  int64_t counter, counter_stride;  // That of the first score, and from one row to the next.
  Matrix statistics;

  // Forward takes the blocks of a row from left to right. The statistics are the largest score and the total of the
  // powers so far, until the last block makes them final. `output` is rescaled to match the new weights.
  Matrix output;
  int64_t is_first, is_last;
  double empty_factor;  // The second statistic of a row that sees nothing.

  // The gradient turns the products of the output's gradient and the values, which lie as `products` do, into the
  // gradients of `products`.
  char* slopes;
  Matrix grad_dot_output;
};

/// The function takes a `ScoreBlock`.
const LinkedCode& score_code(const Attention& work, Target target);

}  // namespace astern::kernels::cpu
