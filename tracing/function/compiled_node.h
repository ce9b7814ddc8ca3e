// The one node that a call of a compiled function leaves in the backward graph.
#pragma once

#include "astern/tracing/compiled_autograd.h"
#include "tracing/function/script.h"

namespace astern::tracing {

/// Before the call changes anything: throws unless its inputs can take part in the node.
void check_can_attach(const NodeScript& script, TensorList slots);

/// Gives the results, and the inputs that have been changed, their history.
void attach_node(const NodeScript& script, TensorList slots, std::shared_ptr<const CompileOptions> options);

}  // namespace astern::tracing
