// Ops whose derivative you write yourself.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include "astern/engine/ivalue.h"
#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::engine {
class FunctionCall;
class FunctionNode;
struct Invocation;
struct UserType;
}  // namespace astern::engine

namespace astern::autograd {

/// From `first` up to, but not including, `second`.
using IndexRange = std::pair<size_t, size_t>;

/// What one call of a `Function` passes from its `forward` to its `backward`.
class AutogradContext {
 public:
  AutogradContext() = default;
  AutogradContext(const AutogradContext&) = delete;
  AutogradContext& operator=(const AutogradContext&) = delete;

  /// Lasts as long as the graph. A tensor here is not checked for changes; an output here would never be freed.
  std::map<std::string, IValue> saved_data;

  // These three are for `forward`, and throw afterwards. A later call replaces an earlier one.

  /// Keeps tensors, which may be undefined, until the graph is freed.
  void save_for_backward(variable_list tensors);
  /// Declares the inputs that `forward` has changed in place. It must return them.
  void mark_dirty(const variable_list& inputs);
  /// Declares outputs that need no gradient. `backward` still gets an entry for each.
  void mark_non_differentiable(const variable_list& outputs);

  /// Whether `backward` gets zeros, as by default, or an undefined tensor for an output that has no gradient.
  void set_materialize_grads(bool value) { materializes_grads_ = value; }

  /// For `backward`. Throws if one of them has been freed, or changed in place since `forward`.
  variable_list get_saved_variables() const;

  /// Whether the present pass wants the gradient of an input; in `forward`, whether the input requires one. Only
  /// arguments that are tensors are counted, and an index past them throws.
  bool needs_input_grad(size_t index) const;
  /// Whether it wants any of these.
  bool needs_input_grad(std::initializer_list<IndexRange> ranges) const;

 private:
  friend class engine::FunctionCall;
  friend class engine::FunctionNode;

  void check_in_forward(const char* op) const;

  variable_list to_save_, dirty_, non_differentiable_;
  std::vector<bool> input_requires_grad_;
  bool materializes_grads_ = true;
  engine::FunctionNode* node_ = nullptr;      // Null during `forward`.
  const engine::Invocation* call_ = nullptr;  // Null except during `backward`.
};

}  // namespace astern::autograd

namespace astern::detail {

/// There is one for each `Function` class, in each program or shared library that applies it.
struct FunctionType {
  /// The class, a call of its `backward`, and what it declares.
  const std::type_info& info;
  variable_list (*backward)(autograd::AutogradContext* ctx, variable_list& grads);
  bool is_traceable;
  /// The library's record of the class, from its first `apply` on.
  std::atomic<engine::UserType*> record = nullptr;
};

/// The arguments of one `apply`, sorted into those that can have a gradient and the rest.
struct FunctionArguments {
  /// Appends one argument. A `TensorList` counts once for each element, and an absent optional as no tensor.
  void add(const Tensor& tensor) {
    tensors.push_back(tensor);
    is_tensor.push_back(true);
  }
  void add(const std::optional<Tensor>& tensor) { tensor && tensor->defined() ? add(*tensor) : add(std::nullopt); }
  void add(TensorList list) {
    for (const Tensor& tensor : list) add(tensor);
  }
  template <class Other>
  void add(const Other&) {
    is_tensor.push_back(false);
  }

  /// In the order of the arguments.
  variable_list tensors;
  std::vector<bool> is_tensor;  // For each gradient that `backward` returns.
};

/// Runs `forward`, and gives its outputs a node that will call `type.backward`.
variable_list apply_function(FunctionType& type, FunctionArguments arguments,
                             const std::function<variable_list(autograd::AutogradContext*)>& forward);

}  // namespace astern::detail

namespace astern::autograd {

/// Derive `T` from this, give it two static functions, and call `T::apply(arguments...)`:
///
///   struct Scale : autograd::Function<Scale> {
///     static Tensor forward(AutogradContext* ctx, const Tensor& x, double factor) {
///       ctx->saved_data["factor"] = factor;
///       return x * factor;
///     }
///     static variable_list backward(AutogradContext* ctx, variable_list grads) {
///       return {grads[0] * ctx->saved_data["factor"].toDouble(), Tensor()};
///     }
///   };
///
/// `forward` runs with grad mode off, and returns a `Tensor` or a `variable_list`. Gradients flow to the arguments that
/// are a `Tensor`, an `optional<Tensor>` or a `TensorList`; a `std::vector<Tensor>` is not looked into.
///
/// `backward` gets a gradient for each output. It returns one for each argument, or for each element of a `TensorList`,
/// and an undefined tensor where there is none. Each is summed to its input's shape and cast to its dtype. For one call
/// of `apply`, only one thread runs `backward` at a time.
template <class T>
struct Function {
  /// Compiled backward calls `backward` as it is, on every pass. Declare this true in `T` to have it traced and fused
  /// instead. It must then depend only on its gradients and its context, and leave `saved_data` as it is. Another
  /// number or string there is a cache miss, so keep one that changes in a 0-dim tensor. That promise is checked as a
  /// `traced` hook's is.
  static constexpr bool is_traceable = false;

  /// Calls `T::forward` with a new context and `args`, and records the call for backward. Returns what `forward` does.
  template <std::same_as<T> Self = T, class... Args>
  [[gnu::visibility("hidden")]] static auto apply(Args&&... args)
      -> decltype(Self::forward(nullptr, std::forward<Args>(args)...)) {
    using Result = decltype(Self::forward(nullptr, std::forward<Args>(args)...));
    static_assert(std::same_as<Result, Tensor> || std::same_as<Result, variable_list>,
                  "forward must return a Tensor or a variable_list");

    detail::FunctionArguments arguments;
    (arguments.add(args), ...);
    variable_list outputs = detail::apply_function(function_type(), std::move(arguments), [&](AutogradContext* ctx) {
      return variable_list{Self::forward(ctx, std::forward<Args>(args)...)};
    });
    if constexpr (std::same_as<Result, Tensor>) {
      return std::move(outputs[0]);
    } else {
      return outputs;
    }
  }

 private:
  // Hidden, or the loader would make two plug-ins' classes of one name share it, and never unload either.
  [[gnu::visibility("hidden")]] static detail::FunctionType& function_type() {
    static constinit detail::FunctionType type{
        typeid(T), [](AutogradContext* ctx, variable_list& grads) -> variable_list { return T::backward(ctx, grads); },
        T::is_traceable};
    return type;
  }
};

}  // namespace astern::autograd
#pragma GCC visibility pop
