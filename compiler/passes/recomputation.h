#pragma once

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Computes a large value again in a later section, rather than keep it until then, if it is a few cheap maps away from
/// one array that is read there anyway. That is so for an activation's input after a normalisation.
void recompute_cheap_values(Dataflow& dataflow);

}  // namespace astern::compiler
