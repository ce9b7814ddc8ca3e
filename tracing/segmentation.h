// On a miss: cuts a pass into segments, traces each, and compiles them, all before any of it runs.
#pragma once

#include <memory>

#include "tracing/backward_program.h"

namespace astern::tracing {

/// `walk` has just been taken from `start` to the end. It is used again for the segments, unless the result `is_whole`.
std::shared_ptr<BackwardProgram> compile_pass(Walk& walk, const engine::Progress& start, Compiler& compiler);

}  // namespace astern::tracing
