// Hooks on modules, which LibTorch lacks. They have the names and the order of PyTorch's.
//
//   auto handle = layer->register_forward_hook(
//       [&](nn::Module& module, const variable_list& inputs, const variable_list& outputs) { kept = outputs[0]; });
//
// A module's hooks run when it is called through its holder, as in `layer(x)`, by a `Sequential` or by an `AnyModule`.
// The library's own layers and containers also run them in a direct `layer->forward(x)`. A class of YOUR OWN, even one
// derived from a layer, DOES NOT: its `forward` is an ordinary function, so call it through its holder.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "astern/engine/tensor.h"
#include "astern/engine/tracked.h"
#include "astern/hooks/hooks.h"

namespace astern::detail {
class ModuleHookTable;
}

#pragma GCC visibility push(default)
namespace astern::nn {

class Module;

namespace detail {

class HookedCall;

using astern::detail::ModuleHookKind;

/// Every kind of hook in one form. Those that take one list get `first` alone.
using ModuleHook =
    std::function<std::optional<variable_list>(Module&, const variable_list& first, const variable_list& second)>;

/// What `hook` returns, as a list.
template <class Hook, class... Lists>
std::optional<variable_list> replacements_from(Hook& hook, Module& module, const Lists&... lists) {
  using Result = std::decay_t<decltype(hook(module, lists...))>;
  if constexpr (std::is_void_v<Result>) {
    hook(module, lists...);
    return std::nullopt;
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return variable_list{hook(module, lists...)};
  } else {
    return hook(module, lists...);
  }
}

}  // namespace detail

/// Removes a module's hook on request. Dropping the handle leaves the hook in place.
class RemovableHandle {
 public:
  /// Refers to no hook.
  RemovableHandle() = default;

  /// Safe at any time: twice, from inside a hook, between forward and backward, or after the module is gone.
  void remove() const;

 private:
  friend class ModuleHookMethods;

  std::weak_ptr<astern::detail::ModuleHookTable> table_;
  int64_t id_ = 0;
};

/// The part of `Module` that holds its hooks. They belong to one object: a copy or a clone starts with none, and they
/// end with the module, even if its graph lives on.
///
/// A hook takes a `Module&` and one or two `const variable_list&`. `inputs` are those arguments of `forward` that are
/// defined tensors. `outputs` are the defined tensors in its result, which may be nested in tuples, pairs, vectors and
/// optionals. A hook returns nothing, or replacements: as many as it was given, in a `variable_list`, an optional one,
/// or a lone `Tensor`. Hooks of one kind run in the order of registration, unless `prepend` puts one first.
class ModuleHookMethods {
 public:
  /// `hook(module, inputs)` runs before `forward`, and may replace `inputs`.
  template <class Hook>
  RemovableHandle register_forward_pre_hook(Hook hook, bool prepend = false) {
    return add_hook(detail::ModuleHookKind::kForwardPre, with_one_list(std::move(hook)), prepend);
  }
  /// `hook(module, inputs, outputs)` runs after `forward`, and may replace `outputs`.
  template <class Hook>
  RemovableHandle register_forward_hook(Hook hook, bool prepend = false) {
    return add_hook(detail::ModuleHookKind::kForward, with_two_lists(std::move(hook)), prepend);
  }

  // The next two apply to later calls of the module, in eager and in compiled backward. There is a gradient for each
  // input and output; it is undefined where there is none. As in PyTorch, the module's inputs and outputs that require
  // gradients then become views, and changing one in place throws.

  /// `hook(module, grad_outputs)` runs before the module's part of a backward pass, and may replace `grad_outputs`.
  template <class Hook>
  RemovableHandle register_full_backward_pre_hook(Hook hook, bool prepend = false) {
    return add_hook(detail::ModuleHookKind::kBackwardPre, with_one_list(std::move(hook)), prepend);
  }
  /// `hook(module, grad_inputs, grad_outputs)` runs once `grad_inputs` are complete, and may replace them. If no input
  /// requires gradients, it runs straight after the pre-hooks.
  template <class Hook>
  RemovableHandle register_full_backward_hook(Hook hook, bool prepend = false) {
    return add_hook(detail::ModuleHookKind::kBackward, with_two_lists(std::move(hook)), prepend);
  }

 protected:
  ModuleHookMethods() = default;
  ModuleHookMethods(const ModuleHookMethods& /*other*/) {}
  ModuleHookMethods& operator=(const ModuleHookMethods& /*other*/) noexcept { return *this; }
  ~ModuleHookMethods() = default;

 private:
  friend class Module;
  friend class detail::HookedCall;

  template <class Hook>
  static detail::ModuleHook with_one_list(Hook hook) {
    return [hook = std::move(hook)](Module& module, const variable_list& first, const variable_list&) mutable {
      return detail::replacements_from(hook, module, first);
    };
  }
  template <class Hook>
  static detail::ModuleHook with_two_lists(Hook hook) {
    return [hook = std::move(hook)](Module& module, const variable_list& first, const variable_list& second) mutable {
      return detail::replacements_from(hook, module, first, second);
    };
  }
  RemovableHandle add_hook(detail::ModuleHookKind kind, detail::ModuleHook hook, bool prepend);

  std::shared_ptr<astern::detail::ModuleHookTable> hook_table_;  // Null until the first is registered.
  engine::Tracked hook_state_{"a module's set of hooks"};  // 0 if there are none; otherwise new after each change.
};

}  // namespace astern::nn
#pragma GCC visibility pop
