// At the end of a function's trace: turns the graph behind what escapes into an `InnerGraph`, and chooses what to keep.
#pragma once

#include <optional>
#include <string>

#include "tracing/function/script_writer.h"

namespace astern::tracing {

class FunctionTracer;

/// Nothing if no tensor that escapes has gained a history.
std::optional<NodeScript> capture_inner_graph(FunctionTracer& tracer);

/// Once the recording has ended: what the graph's hooks or custom functions do that a program could not repeat, if
/// anything. By the time of backward it would be too late to run the function eagerly.
std::optional<std::string> find_refusal(const NodeScript& node, const ScriptWriter& writer);

}  // namespace astern::tracing
