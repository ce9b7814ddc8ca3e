// At the end of a function's trace: turns the graph behind what escapes into an `InnerGraph`, and chooses what to keep.
#pragma once

#include <memory>
#include <optional>

#include "tracing/function/script_writer.h"

namespace astern::tracing {

class FunctionTracer;

/// Nothing if no tensor that escapes has gained a history.
std::optional<NodeScript> capture_inner_graph(FunctionTracer& tracer);

/// Once the recording has ended: the arithmetic of a whole backward through the graph, if that has hooks or custom
/// functions. It may be null. Throws `Untraceable` if they do what a program could not repeat, since by the time of
/// backward it would be too late to run the function eagerly.
std::shared_ptr<const compiler::Dataflow> try_backward(const NodeScript& node, const ScriptWriter& writer);

/// Each handle that the graph keeps to a tensor of its trace.
variable_list tensors_held_by(const InnerGraph& graph);

}  // namespace astern::tracing
