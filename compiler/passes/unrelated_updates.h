// A loop over the rows of a buffer leaves a chain of updates, and reads of other rows between them. A read that looks
// past the updates can fuse with its neighbours, and the chain is often left with no use at all.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

void skip_unrelated_updates(Dataflow& dataflow);

}  // namespace astern::compiler
