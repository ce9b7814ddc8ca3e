// A recorded map has the shape and strides that its result has in eager code. The later passes need less variety: each
// value that has no base is row-major over its node's extents.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Permutes the loops of each map and update into the order of the memory that it writes.
void order_loops_by_memory(Dataflow& dataflow);

}  // namespace astern::compiler
