// What anomaly mode adds to a backward pass: the node that went wrong, and where in the forward pass it was made.
#pragma once

#include <string>

#include "engine/node_impl.h"

namespace astern::engine {

/// This thread's call stack, one frame a line; and the origin of the node that is running, if one is.
std::string origin_of_new_node();

/// Runs the node, and throws if it gives NaN. If the node throws an `Error`, the node's origin is added to the message.
/// For any other exception, the origin is logged as a warning.
void apply_watched(NodeImpl& node, const Invocation& call);

}  // namespace astern::engine
