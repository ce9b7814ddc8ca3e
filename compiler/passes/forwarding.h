// Clones, reshapes of strided views and writes to slices only move elements about. This pass has each node read them
// where they came from, so that most such copies die and the rest stop separating producers from consumers.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Also coalesces every node's dimensions, so that equal work looks equal.
void forward_copies(Dataflow& dataflow);

}  // namespace astern::compiler
