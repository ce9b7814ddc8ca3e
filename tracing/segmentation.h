// On a miss: cuts a pass into segments and traces each, all before any of it runs.
#pragma once

#include <memory>

#include "tracing/backward_program.h"

namespace astern::tracing {

/// `walk` has just been taken from `start` to the end. It is used again for the segments, unless the result `is_whole`.
std::shared_ptr<BackwardProgram> trace_pass(Walk& walk, const engine::Progress& start, cache::Offsets offsets);

}  // namespace astern::tracing
