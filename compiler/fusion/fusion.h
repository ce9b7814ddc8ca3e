// Most ops do so little for each element that their time goes to memory. This pass puts those that can share their
// loops into one kernel, where the values between them stay in registers.
#pragma once

#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// Puts each computed node in one group. Groups, and the members of each, come in an order in which they can run. Where
/// it can, that order has a value's readers before whatever could overwrite it.
std::vector<FusionGroup> fuse(const Dataflow& dataflow);

}  // namespace astern::compiler
