// The check behind `CompileOptions::verify` that only a compiled function needs; tracing/verify.h has the others.
#pragma once

#include "tracing/function/tracer.h"

namespace astern::tracing {

/// Throws unless tracing the function again has given what is cached. `program` has the segments of `cached`.
void verify_trace(const TracedFunction& cached, const Program& program, const TracedFunction& fresh);

}  // namespace astern::tracing
