// A backward pass that a function runs while it is traced. It is the eager engine's own, on fake tensors; only the
// hooks of the real leaves need more.
#pragma once

#include "engine/pass.h"

namespace astern::tracing {

class FunctionTracer;

/// As `FunctionTrace::check_pass`.
void check_stays_inside(FunctionTracer& tracer, ArrayRef<engine::Edge> roots, ArrayRef<engine::Edge> inputs);

void run_inner_pass(FunctionTracer& tracer, engine::Pass& pass);

}  // namespace astern::tracing
