// A product wants the rows of its right operand dense, and otherwise copies that as it goes. A weight that many
// products read transposed, as in an unrolled loop, is copied once by this pass instead.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

void transpose_reused_operands(Dataflow& dataflow);

}  // namespace astern::compiler
