// Each result needs memory of its own, but several may be one value, or an input or a constant. This pass spells out
// the copies that are then needed, early enough for them to fuse.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Afterwards no two results are the same value, and none is an input or a constant. The memory plan relies on that.
void make_results_distinct(Dataflow& dataflow);

}  // namespace astern::compiler
