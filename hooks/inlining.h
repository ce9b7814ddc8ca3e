// A hook that can be traced is inlined: its arithmetic becomes part of the graph, and it is not called again.
#pragma once

#include "engine/plan.h"

namespace astern::hooks {

/// Runs the step's hook on fake tensors, while this thread is recording. `inputs` stand for the tensors that its
/// `collect` has listed. If the hook asks to be lifted, the recorder is left with a refusal that gives no reason.
void inline_hook(const engine::Plan& plan, const engine::Step& step, TensorList inputs, HookArgs& args);

/// Logs that the step's hook is part of a program. It does nothing for another step.
void report_inlined(const engine::Plan& plan, const engine::Step& step);

}  // namespace astern::hooks
