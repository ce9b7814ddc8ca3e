// Fusion moves nodes, and so can keep more values alive at once than the recorded order would. This tells when it has.
#pragma once

#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// How many more bytes the groups need at their peak than the nodes would need one by one, in their own order, beyond
/// a small allowance. It is 0 if they need no more.
double excess_memory(const Dataflow& dataflow, const std::vector<FusionGroup>& groups);

}  // namespace astern::compiler
