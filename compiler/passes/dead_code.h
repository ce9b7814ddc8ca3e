// A backward pass computes gradients that nobody asked for, and the other passes leave behind the nodes that they
// bypass. This pass removes both.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Keeps the inputs, and what is needed by a result or by an op that can fault: eager code would have thrown there.
void remove_dead_code(Dataflow& dataflow);

}  // namespace astern::compiler
