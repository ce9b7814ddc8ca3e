#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "astern/engine/checkpoint.h"
#include "astern/engine/tensor_tree.h"
#include "astern/tracing/compiled_autograd.h"

#pragma GCC visibility push(default)
namespace astern {

namespace tracing {
class Callable;
}

namespace detail {

/// Arguments or a result, taken apart.
struct Flattened {
  /// `value` is made of tensors, numbers and enums, in optionals, vectors, tuples, pairs and arrays.
  template <class T>
  void add(const T& value) {
    if constexpr (std::same_as<T, Tensor>) {
      tensors.push_back(value);
    } else if constexpr (std::is_arithmetic_v<T>) {
      values.emplace_back(value);
    } else if constexpr (std::is_enum_v<T>) {
      values.emplace_back(static_cast<int64_t>(value));
    } else if constexpr (kIsInstanceOf<T, std::optional>) {
      lengths.push_back(value.has_value());
      if (value) add(*value);
    } else if constexpr (kIsInstanceOf<T, std::vector>) {
      lengths.push_back(static_cast<int64_t>(value.size()));
      for (const typename T::value_type& item : value) add(item);
    } else {
      static_assert(
          requires { std::tuple_size<T>::value; },
          "a compiled function takes and returns tensors and numbers, or optionals, vectors and tuples of them");
      std::apply([&](const auto&... items) { (add(items), ...); }, value);
    }
  }

  /// In the order met: the tensors; the numbers and enums; and each vector's length, or each optional's 0 or 1.
  variable_list tensors;
  std::vector<Scalar> values;
  std::vector<int64_t> lengths;
};

/// What one run of the function gave.
struct Returned {
  Flattened result;
  Flattened arguments;  // As it left them.
  std::any shape;       // The result, without its tensors.
};

/// Runs the function with these tensors in its arguments.
using FlatFunction = std::function<Returned(const variable_list& tensors)>;

/// The tensors of a compiled call's result, and the `shape` in which to put them.
struct CompiledResult {
  variable_list tensors;
  std::shared_ptr<const std::any> shape;
};

/// The state that the copies of one compiled function share. Its `type` names it if the options do not.
std::shared_ptr<tracing::Callable> make_callable(CompileOptions options, const std::type_info& type);
/// Whether it was declared frozen, and has kept that promise so far.
bool is_frozen(const tracing::Callable& callable);
/// Nothing if the caller must run the function plainly.
std::optional<CompiledResult> call_frozen(tracing::Callable& callable, const Flattened& arguments,
                                          const FlatFunction& function);

/// Surrounds a call in which the function itself runs. Unless that stands in for a frozen call, backward is compiled
/// meanwhile.
class PlainCall {
 public:
  /// `callable` must outlive it.
  [[nodiscard]] explicit PlainCall(tracing::Callable& callable);
  PlainCall(const PlainCall&) = delete;
  PlainCall& operator=(const PlainCall&) = delete;
  ~PlainCall();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// `value` with its tensors replaced in order. `tensors` must have one for each.
template <class T>
T with_tensors(T value, const variable_list& tensors) {
  auto next = tensors.begin();
  for_each_tensor(value, [&](Tensor& tensor) { tensor = *next++; });
  return value;
}

/// Only for `decltype`: it has no definition.
template <class Result, class... Args>
auto signature_of(const std::function<Result(Args...)>&) -> Result (*)(Args...);

}  // namespace detail

/// Defined only for a function type, such as `Tensor(const Tensor&)`.
template <class Signature>
class CompiledFunction;

/// What `compile` returns. Copies share the function and its programs, and any number of threads may call them.
template <class Result, class... Args>
class CompiledFunction<Result(Args...)> {
 public:
  /// Nothing is traced until the first call.
  explicit CompiledFunction(std::function<Result(Args...)> fn, CompileOptions options = {})
      : fn_(std::make_shared<decltype(fn)>(std::move(fn))),
        callable_(detail::make_callable(std::move(options), fn_->target_type())) {}

  /// Does what `fn` does. A result that it returns by reference is returned by value.
  std::decay_t<Result> operator()(Args... args) const {
    if (detail::is_frozen(*callable_)) {
      if (const std::optional<detail::CompiledResult> result = call_frozen(Arguments(owned(args)...))) {
        if constexpr (std::is_void_v<Result>) {
          return;
        } else {
          return detail::with_tensors(std::any_cast<std::decay_t<Result>>(*result->shape), result->tensors);
        }
      }
    }
    const detail::PlainCall plain(*callable_);
    return (*fn_)(std::forward<Args>(args)...);
  }

 private:
  using Arguments = std::tuple<typename detail::Owned<std::decay_t<Args>>::type...>;

  template <class T>
  static const T& owned(const T& value) {
    return value;
  }
  template <class T>
  static std::vector<T> owned(const ArrayRef<T>& list) {
    return list.vec();
  }

  // A parameter that is no reference gets a copy.
  template <class Arg, class T>
  static std::conditional_t<std::is_rvalue_reference_v<Arg>, T, T&> lend(T& value) {
    return value;
  }

  std::optional<detail::CompiledResult> call_frozen(const Arguments& given) const {
    detail::Flattened flat;
    flat.add(given);
    return detail::call_frozen(
        *callable_, flat, [&](const variable_list& fakes) { return run_flat(detail::with_tensors(given, fakes)); });
  }

  detail::Returned run_flat(Arguments arguments) const {
    const auto call = [&](auto&... values) -> std::decay_t<Result> { return (*fn_)(lend<Args>(values)...); };
    detail::Returned returned;
    if constexpr (std::is_void_v<Result>) {
      std::apply(call, arguments);
    } else {
      std::decay_t<Result> result = std::apply(call, arguments);
      returned.result.add(result);
      detail::for_each_tensor(result, [](Tensor& tensor) { tensor.reset(); });
      returned.shape = std::move(result);
    }
    returned.arguments.add(arguments);
    return returned;
  }

  std::shared_ptr<const std::function<Result(Args...)>> fn_;
  std::shared_ptr<tracing::Callable> callable_;
};

/// Compiles a function, or a whole training step: `fn` may run backward, clip gradients and step an optimiser. The
/// result has `fn`'s signature, whose parameters must therefore not be `auto`. They and the result are tensors and
/// numbers, or optionals, vectors and tuples of them.
///
/// By default `fn` runs on every call, and may do anything. The backward passes that it runs are compiled.
///
/// With `options.frozen`, `fn` is traced on fake tensors, and one fused program runs in its place. The tensors that it
/// captures become inputs, by identity; a number that it captures keeps its value, and another number as an argument is
/// a cache miss. Parameters, buffers, gradients, hooks, training modes, optimisers and random generators are always
/// current. The results that require gradients come from one node. If `fn` does what a program could not repeat, such
/// as reading a value, it runs eagerly, and a warning names the cause. It is traced again at calls 2, 4, 8 and so on:
/// if it has changed, or keeps a tensor that it has made, it runs as by default from then on, after one warning.
template <class Fn>
auto compile(Fn fn, CompileOptions options = {}) {
  using Signature = std::remove_pointer_t<decltype(detail::signature_of(std::function(fn)))>;
  return CompiledFunction<Signature>(std::move(fn), std::move(options));
}

}  // namespace astern
#pragma GCC visibility pop
