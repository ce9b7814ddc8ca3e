// Backward needs some of the values that forward computed. Storing a value costs memory and two trips to it, where
// computing it again inside a fused kernel often costs next to nothing. This chooses between the two, by a minimum cut.
#pragma once

#include <vector>

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Returns, in ascending order, the set of values with the fewest bytes from which all the `needed` values follow by
/// pointwise work. Among equally small sets it takes the one that leaves least to compute.
std::vector<Value> choose_saved_values(const Dataflow& forward, const std::vector<Value>& needed);

}  // namespace astern::compiler
