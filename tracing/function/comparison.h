// Whether a frozen function still does what it did when it was traced.
#pragma once

#include "tracing/function/tracer.h"

namespace astern::tracing {

/// How tracing it again has given something else than is cached, if it has, with the likely cause. That completes "the
/// function ...". `program` has the segments of `cached`.
std::optional<std::string> find_change(const TracedFunction& cached, const Program& program,
                                       const TracedFunction& fresh);

}  // namespace astern::tracing
