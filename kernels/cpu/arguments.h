// What the generated code of a loop nest is called with.
#pragma once

#include <cstdint>

#include "kernels/backend.h"

namespace astern::kernels::cpu {

/// The op that has faulted and its operands, which the generated code fills in.
struct Fault {
  int64_t op;
  int64_t first;
  int64_t second;
};

/// Lets the reductions of a nest with one pass be computed in pieces, each over part of the reduced loops. A piece's
/// partial results are one plane for each reduction, and a plane is an accumulator for each row, in row-major order.
struct Partials {
  int64_t plane_bytes = 0;
  const void* input = nullptr;  // The results of `num_inputs` pieces, to combine with this call's own.
  int64_t num_inputs = 0;
  void* output = nullptr;  // If set, the partial results are stored here, and the rows are not finished.
};

/// Each field has 64 bits, so that `ir::Function::field` can read it. The strides, extents and bounds are those of the
/// nest's `Arrangement`, in its order of loops.
struct Arguments {
  const Buffer* buffers;
  const int64_t* strides;
  const int64_t* extents;
  const int64_t* begin;  // With `end`, the part of each loop that this call walks.
  const int64_t* end;
  Partials partials;
  Fault fault = {};
  // A scatter of whole rows leaves out those whose offset lies outside this range.
  int64_t first_offset = INT64_MIN, last_offset = INT64_MAX;
};

}  // namespace astern::kernels::cpu
