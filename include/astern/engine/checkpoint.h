#pragma once

#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "astern/engine/tensor_tree.h"

#pragma GCC visibility push(default)
namespace astern {
namespace detail {

/// While one exists, what this thread would save for backward is left to be computed again by `rerun(inputs)`.
class CheckpointScope {
 public:
  /// `inputs` are all that is saved.
  CheckpointScope(const variable_list& inputs, std::function<void(variable_list inputs)> rerun);
  CheckpointScope(const CheckpointScope&) = delete;
  CheckpointScope& operator=(const CheckpointScope&) = delete;
  ~CheckpointScope();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// An argument as a checkpoint keeps it. A borrowed list would not last until backward.
template <class T>
struct Owned {
  using type = T;
};
template <class T>
struct Owned<ArrayRef<T>> {
  using type = std::vector<T>;
};

}  // namespace detail

/// Returns `fn(args...)`, but saves for backward only the tensors among `args`. Backward calls `fn` again, on copies of
/// `fn` and `args`, to get the rest back. So whatever `fn` refers to must last until then, and it must do the same
/// again.
///
/// The second call draws the same random numbers as the first, and updates no running statistics. Checkpoints nest, and
/// work with `autograd::grad`, `inputs`, `create_graph` and compiled backward. If the second call would give backward
/// other values than the first, backward throws, and names what has changed.
template <class Fn, class... Args>
auto checkpoint(Fn&& fn, const Args&... args) {
  std::tuple<typename detail::Owned<std::decay_t<const Args>>::type...> kept([&]() -> decltype(auto) {
    if constexpr (detail::kIsInstanceOf<Args, ArrayRef>) {
      return args.vec();
    } else {
      return (args);
    }
  }()...);
  variable_list inputs;
  detail::for_each_tensor(kept, [&](Tensor& tensor) { inputs.push_back(std::exchange(tensor, Tensor())); });

  const detail::CheckpointScope scope(inputs, [copy = std::decay_t<Fn>(fn), kept](variable_list again) {
    auto arguments = kept;
    auto next = again.begin();
    detail::for_each_tensor(arguments, [&](Tensor& tensor) { tensor = std::move(*next++); });
    std::apply(std::decay_t<Fn>(copy), arguments);
  });
  return std::invoke(fn, args...);
}

}  // namespace astern
#pragma GCC visibility pop
