// A hook or a custom function that cannot be traced is lifted: it becomes an input of the graph, which calls it between
// two segments, on real tensors.
#pragma once

#include <string_view>

#include "astern/compiler/ir.h"
#include "engine/plan.h"

namespace astern::hooks {

/// The user's class whose code the step runs, if that may be traced; otherwise null.
engine::UserType* user_type_of(const engine::Plan& plan, const engine::Step& step);

/// The call that stands for the step in a graph. It is logged too.
ir::Call lift(const engine::Plan& plan, const engine::Step& step);

/// Whether the step's hook has failed to trace before.
bool has_failed_to_trace(const engine::Step& step);
/// The step's hook, if it has one, will be lifted from every later graph.
void note_failure_to_trace(const engine::Step& step);

/// The warning for a step that was meant to be traced. `action` completes "it ...".
void warn_of_lifting(const engine::Plan& plan, const engine::Step& step, std::string_view action);

/// From now on, all code of the step's type is lifted. There is one warning for each type.
void break_promise(const engine::Plan& plan, const engine::Step& step, std::string_view action);

}  // namespace astern::hooks
