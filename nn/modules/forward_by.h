#pragma once

#include <functional>

#include "astern/nn/hooked_call.h"

namespace astern::nn {

/// Implements `forward` for a layer that only calls `function` on its inputs, followed by the layer's options if
/// `function` takes them. It also runs the module's hooks.
template <class Function, class M, class... Inputs>
Tensor forward_by(Function function, M& module, const Inputs&... inputs) {
  if (detail::owes_hooks(module)) return detail::call_with_hooks(module, inputs...);
  if constexpr (std::is_invocable_v<Function, const Inputs&...>) {
    return std::invoke(function, inputs...);
  } else {
    return function(inputs..., module.options);
  }
}

}  // namespace astern::nn
