#pragma once

#include "astern/tracing/compiled_autograd.h"
#include "engine/pass.h"
#include "tracing/backward_program.h"

namespace astern::tracing {

/// Takes the pass to its end with the program. `walk` is as the cache's look-up or `trace_pass` left it. `is_fresh`
/// says that the program was traced for this very pass.
void execute(const BackwardProgram& program, bool is_fresh, engine::Pass& pass, Walk& walk,
             const CompileOptions& options);

}  // namespace astern::tracing
