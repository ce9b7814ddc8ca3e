// How holders, containers and layers run a module's hooks around a `forward` of any signature. None of it is for users.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "astern/nn/module_hooks.h"

namespace astern::detail {
class ModuleBackwardHooks;
}

#pragma GCC visibility push(default)
namespace astern::nn::detail {

/// The places of tensors that hooks may replace.
using TensorSlots = std::vector<Tensor*>;

/// Adds the defined tensors within `value`.
template <class T>
void find_tensors(T& value, TensorSlots& slots) {
  if constexpr (std::is_same_v<T, Tensor>) {
    if (value.defined()) slots.push_back(&value);
  } else if constexpr (requires { []<class U>(std::optional<U>&) {}(value); }) {
    if (value) find_tensors(*value, slots);
  } else if constexpr (requires {
                         []<class U>(std::vector<U>&)
                           requires std::is_class_v<U>
                         {}(value);
                       }) {
    for (auto& element : value) find_tensors(element, slots);
  } else if constexpr (requires { std::get<0>(value), std::tuple_size<T>::value; }) {
    std::apply([&](auto&... elements) { (find_tensors(elements, slots), ...); }, value);
  }
}

/// One call of a module that has hooks. It lives on the stack of the calling thread.
class HookedCall {
 public:
  /// Whether the module has any hook.
  static bool is_needed(const ModuleHookMethods& module) { return module.hook_state_.get() != 0; }
  /// Whether this thread is inside such a call of `module`.
  static bool is_under_way(const ModuleHookMethods& module);

  explicit HookedCall(ModuleHookMethods& module);
  HookedCall(const HookedCall&) = delete;
  HookedCall& operator=(const HookedCall&) = delete;
  ~HookedCall();

  /// Before and after `forward`. `arguments` holds null for what is no tensor.
  void begin(const TensorSlots& arguments);
  void end(const TensorSlots& outputs);
  /// Throws, for a `forward` that returns a reference.
  [[noreturn]] void refuse_reference() const;

 private:
  Module& module_;
  const HookedCall* outer_;
  variable_list inputs_;
  std::shared_ptr<astern::detail::ModuleBackwardHooks> backward_;
};

/// An argument on its way to `forward`. `Arg` is as a forwarding reference deduces it.
template <class Arg>
struct Argument {
  explicit Argument(Arg&& argument) : given(std::forward<Arg>(argument)) {}
  Tensor* slot() { return nullptr; }
  Arg&& pass() { return std::forward<Arg>(given); }

  Arg&& given;
};

/// A tensor's handle is copied, so that a hook's replacement does not reach the caller's variable.
template <class Arg>
  requires std::same_as<std::remove_cvref_t<Arg>, Tensor>
struct Argument<Arg> {
  explicit Argument(Arg&& argument) : given(argument), copy(argument) {}
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  // But what a `forward(Tensor&)` assigns does.
  ~Argument() {
    if constexpr (std::is_same_v<Arg, Tensor&>) {
      if (passed && !copy.is_same(*passed)) given = copy;
    }
  }
  Tensor* slot() { return &copy; }
  Arg&& pass() {
    passed = copy;
    return static_cast<Arg&&>(copy);
  }

  Arg& given;
  Tensor copy;
  std::optional<Tensor> passed;
};

/// What `M::forward` returns for such arguments.
template <class M, class... Args>
using ForwardResult = decltype(std::declval<M&>().forward(std::declval<Args>()...));

/// `call_with_hooks`, for a module that has some.
template <class M, class... Args>
ForwardResult<M, Args...> run_hooked(M& module, Argument<Args>&&... arguments) {
  using Result = ForwardResult<M, Args...>;
  HookedCall call(module);
  if constexpr (std::is_reference_v<Result>) {
    call.refuse_reference();
  } else if constexpr (std::is_void_v<Result>) {
    call.begin({arguments.slot()...});
    module.forward(arguments.pass()...);
    call.end({});
  } else {
    call.begin({arguments.slot()...});
    std::remove_const_t<Result> result = module.forward(arguments.pass()...);
    TensorSlots outputs;
    find_tensors(result, outputs);
    call.end(outputs);
    return result;
  }
}

/// `module.forward(args...)`, amid its hooks if it has any.
template <class M, class... Args>
ForwardResult<M, Args...> call_with_hooks(M& module, Args&&... args) {
  if constexpr (std::derived_from<M, ModuleHookMethods>) {
    if (HookedCall::is_needed(module))
      return run_hooked<M, Args...>(module, Argument<Args>(std::forward<Args>(args))...);
  }
  return module.forward(std::forward<Args>(args)...);
}

/// Whether a layer's `forward` was called directly, and so must go round by way of its hooks:
///
///   if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input);
///
/// Not so for a derived class, whose own `forward` may do more than the layer's.
template <class M>
bool owes_hooks(const M& module) {
  return HookedCall::is_needed(module) && typeid(module) == typeid(M) && !HookedCall::is_under_way(module);
}

}  // namespace astern::nn::detail
#pragma GCC visibility pop
