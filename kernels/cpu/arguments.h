// What the generated code of a loop nest is called with.
#pragma once

#include <cstdint>

#include "kernels/backend.h"

namespace astern::kernels::cpu {

/// Where an op that faults leaves the op and its operands.
struct Fault {
  int64_t op;
  int64_t first;
  int64_t second;
};

/// Lets the reductions of a nest with one pass be done in pieces. A piece is a plane for each reduction, and a plane is
/// an accumulator for each row, in row-major order.
struct Partials {
  int64_t plane_bytes = 0;
  const void* input = nullptr;  // Pieces, one after another, to combine with this call's own.
  int64_t num_inputs = 0;
  void* output = nullptr;  // If it is set, the result is left here as a piece, and rows are not finished.
};

/// Each field has 64 bits. The lists follow an `Arrangement`.
struct Arguments {
  const Buffer* buffers;
  const int64_t* strides;
  const int64_t* extents;
  const int64_t* begin;  // With `end`, the part of each loop that this call walks.
  const int64_t* end;
  Partials partials;
  Fault fault;
};

}  // namespace astern::kernels::cpu
