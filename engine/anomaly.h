// What anomaly mode adds to a backward pass: the node that went wrong, and where in the forward pass it was made.
#pragma once

#include <string>

#include "engine/node_impl.h"

namespace astern::engine {

/// This thread's, one frame a line.
std::string call_stack();

/// Runs the node. If it throws, a warning says where it was made; if it gives NaN, this throws.
void apply_watched(NodeImpl& node, const Invocation& call);

}  // namespace astern::engine
