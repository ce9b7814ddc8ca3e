// The checks behind `CompileOptions::verify`. They change nothing, and throw if they fail.
#pragma once

#include "tracing/backward_program.h"

namespace astern::tracing {

/// Checks that tracing the same steps again has given what is cached.
void verify_trace(const Recording& cached, const Recording& fresh);

/// Runs the variant and its unoptimised dataflow, each on copies of the inputs, and compares what they give.
void verify_results(const Variant& variant, const LiftedList& lifted);

/// The same comparison for the program of a tape.
void verify_results(const compiler::Executable& executable, const compiler::Dataflow& dataflow,
                    const std::vector<compiler::InputMemory>& inputs);

}  // namespace astern::tracing
