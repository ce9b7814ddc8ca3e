// What `register_hook` and its kin accept and return.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "astern/engine/hook.h"

#pragma GCC visibility push(default)
namespace astern {

/// Removes a hook on request. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  /// Refers to no hook.
  HookHandle() = default;
  /// For the library. The handle does not keep the table alive.
  HookHandle(std::weak_ptr<engine::HookTable> table, HookKind kind, uint32_t output, unsigned position)
      : table_(std::move(table)), kind_(kind), output_(output), position_(position) {}
  /// Stands for all of `parts`.
  explicit HookHandle(std::vector<HookHandle> parts)
      : parts_(std::make_shared<const std::vector<HookHandle>>(std::move(parts))) {}

  /// Safe at any time: twice, from inside a hook, or after the tensor is gone.
  void remove() const;

  /// How many hooks the tensor had been given before this one: what LibTorch returns.
  operator unsigned() const { return position_; }
  /// `if (handle)` would test that number, which is 0 for the first hook.
  template <std::same_as<bool> T>
  operator T() const = delete;

 private:
  std::weak_ptr<engine::HookTable> table_;
  HookKind kind_ = HookKind::kTensor;
  uint32_t output_ = 0;
  unsigned position_ = 0;
  std::shared_ptr<const std::vector<HookHandle>> parts_;
};

namespace detail {

enum class ModuleHookKind : uint8_t { kForwardPre, kForward, kBackwardPre, kBackward };

/// Calls `fn` with the arguments of a hook of this kind and then `state`, and stores what it returns.
template <HookKind kind, class Fn, class... State>
void invoke_hook(Fn& fn, HookArgs& args, const State&... state) {
  const auto call = [&]() -> decltype(auto) {
    if constexpr (kind == HookKind::kTensor) {
      return fn(Tensor(args.grads[0]), state...);
    } else if constexpr (kind == HookKind::kPre) {
      return fn(std::as_const(args.grads), state...);
    } else if constexpr (kind == HookKind::kPost) {
      return fn(std::as_const(args.grads), std::as_const(args.grad_outputs), state...);
    } else {
      return fn(std::as_const(args.parameter), state...);
    }
  };
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
  } else if constexpr (kind == HookKind::kTensor) {
    args.grads[0] = call();
  } else {
    static_assert(kind != HookKind::kPostAccumulate, "a post-accumulate-grad hook returns nothing");
    args.grads = call();
  }
}

/// A hook that is always lifted. Its type is no part of any signature, so one closure can replace another.
class OrdinaryHook : public Hook {
 public:
  void trace(Tracer& tracer, HookArgs& args) final { tracer.lift(*this, args); }
};

/// An ordinary hook that owns a callable.
template <HookKind kind, class Fn>
class CallableHook final : public OrdinaryHook {
 public:
  explicit CallableHook(Fn fn) : fn_(std::move(fn)) {}
  void call(HookArgs& args) override { invoke_hook<kind>(fn_, args); }

 private:
  Fn fn_;
};

}  // namespace detail

/// Anything that can be registered as a hook of this kind.
template <HookKind kind>
class HookFor {
 public:
  /// Shares a `std::shared_ptr<Hook>`; copies or moves in a callable, or the result of `traced`.
  template <class Source>
    requires(!std::same_as<std::decay_t<Source>, HookFor>)
  HookFor(Source&& source) {
    if constexpr (std::convertible_to<Source, std::shared_ptr<Hook>>) {
      hook_ = std::forward<Source>(source);
    } else if constexpr (requires { source.template as_hook<kind>(); }) {
      hook_ = source.template as_hook<kind>();
    } else if (!is_null(source)) {
      hook_ = std::make_shared<detail::CallableHook<kind, std::decay_t<Source>>>(std::forward<Source>(source));
    }
  }

  /// Null if it was made from a null pointer or an empty `std::function`.
  std::shared_ptr<Hook> take() && { return std::move(hook_); }

 private:
  template <class Fn>
  static bool is_null(const Fn& fn) {
    if constexpr (std::constructible_from<Fn, std::nullptr_t>) return !fn;
    return false;
  }

  std::shared_ptr<Hook> hook_;
};

}  // namespace astern
#pragma GCC visibility pop
