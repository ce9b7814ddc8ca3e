#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "astern/hooks/hooks.h"

#pragma GCC visibility push(default)
namespace astern {
namespace detail {

/// Calls `fn` with `state`, whose tensors are inputs of the graph when it is traced.
template <HookKind kind, class Fn, size_t... index>
class TracedHook final : public Hook {
 public:
  /// The tensors that follow the hook's own arguments.
  using State = std::array<Tensor, sizeof...(index)>;

  /// Shares the tensors with the caller.
  TracedHook(Fn fn, State state) : fn_(fn), state_(std::move(state)) {}

  void call(HookArgs& args) override { invoke_hook<kind>(fn_, args, state_[index]...); }
  void collect([[maybe_unused]] HookKey& key) const override { (key.input(state_[index]), ...); }
  void trace([[maybe_unused]] Tracer& tracer, HookArgs& args) override {
    invoke_hook<kind>(fn_, args, tracer.input(index)...);
  }

 private:
  Fn fn_;
  State state_;
};

/// What `traced` returns. It becomes a hook once registering it has told the kind.
template <class Fn, size_t... index>
struct Traced {
  /// A new hook each time, all sharing `state`.
  template <HookKind kind>
  std::shared_ptr<Hook> as_hook() const {
    return std::make_shared<TracedHook<kind, Fn, index...>>(fn, state);
  }

  /// As given to `traced`.
  Fn fn;
  std::array<Tensor, sizeof...(index)> state;
};

}  // namespace detail

/// A hook of any of the four kinds whose arithmetic is fused into compiled backward. `fn` gets the hook's own arguments
/// and then `state`, which it may read and change. A number that changes between passes must be a 0-dim tensor there.
///
/// Eager backward simply calls `fn`. Compiled backward calls it only to trace it, so `traced` is a promise that it does
/// the same arithmetic every time. It is traced again in a program's runs 2, 4, 8 and so on. If it has changed, keeps a
/// tensor, reads a tensor's value or uses one that it was not given, it becomes an ordinary hook, and a warning says
/// why.
template <class Fn, std::convertible_to<Tensor>... State>
auto traced(Fn fn, const State&... state) {
  static_assert(std::is_empty_v<Fn>, "a traced hook must be a lambda that captures nothing: pass tensors after it");
  return [&]<size_t... index>(std::index_sequence<index...>) {
    return detail::Traced<Fn, index...>{fn, {state...}};
  }(std::index_sequence_for<State...>());
}

}  // namespace astern
#pragma GCC visibility pop
