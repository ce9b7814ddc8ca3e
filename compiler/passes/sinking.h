// Fusion needs a consumer to read exactly what its producer makes, which a slice or a broadcast does not. Where that
// costs little or nothing, this pass computes the producer again over the consumer's own points, and then they fuse.
#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Moves only maps, and none that can fault.
void sink_producers(Dataflow& dataflow);

}  // namespace astern::compiler
