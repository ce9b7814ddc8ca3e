#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::autograd::graph {

/// Until it is destroyed, each tensor that this thread saves for backward is given to `pack`, and only what that
/// returns is kept. Backward gives it to `unpack`, which must return the same elements, shape and dtype. Guards nest,
/// and the innermost wins.
///
/// Both run with grad mode off, and `pack` is given a detached tensor. Under compiled backward, a node with a packed
/// tensor is a call, like an ordinary hook.
class saved_tensors_hooks {
 public:
  /// `pack(tensor)` may return any movable type. `unpack` is kept as long as anything packed is, so what it refers to
  /// must outlive the graph, not just the guard.
  template <class Pack, class Unpack>
  [[nodiscard]] saved_tensors_hooks(Pack pack, Unpack unpack)
      : saved_tensors_hooks([pack = std::move(pack), shared = std::make_shared<Unpack>(std::move(unpack))](
                                const Tensor& tensor) mutable -> Unpacker {
          auto packed = std::make_shared<std::decay_t<decltype(pack(tensor))>>(pack(tensor));
          return [shared, packed]() -> Tensor { return (*shared)(*packed); };
        }) {}
  saved_tensors_hooks(const saved_tensors_hooks&) = delete;
  saved_tensors_hooks& operator=(const saved_tensors_hooks&) = delete;
  ~saved_tensors_hooks();

 private:
  using Unpacker = std::function<Tensor()>;
  class Impl;

  explicit saved_tensors_hooks(std::function<Unpacker(const Tensor&)> pack);

  std::unique_ptr<Impl> impl_;
};

}  // namespace astern::autograd::graph
#pragma GCC visibility pop
