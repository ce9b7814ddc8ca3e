// What nodes and hooks declare to a trace, as plain lists.
#pragma once

#include <string_view>
#include <vector>

#include "engine/node_impl.h"

namespace astern::tracing {

/// What the node's `collect` lifts. All else that it declares is added to `signature`, if there is one.
std::vector<engine::SavedTensor> saved_by(const engine::NodeImpl& node, cache::Signature* signature = nullptr);

/// What the hook's `collect` lifts.
variable_list state_of(const Hook& hook);

/// Runs the hook's `trace` with `state` in place of that. If the hook asks to be lifted, a trace is refused as below,
/// and otherwise the hook is called.
void trace_hook(Hook& hook, TensorList state, HookArgs& args);
inline constexpr std::string_view kHasOpaqueHook = "registers a Hook that does not override trace";

}  // namespace astern::tracing
