// Derivatives are written one op at a time, so neighbours often compute the same thing. This pass computes it once.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Points each use of a node at the first node that equals it. Constants are compared by their bits, so 0.0 and -0.0
/// stay apart.
void share_common_subexpressions(Dataflow& dataflow);

}  // namespace astern::compiler
