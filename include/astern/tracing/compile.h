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

/// Whether `T` is made of tensors, numbers and enums, in optionals, vectors, tuples, pairs and arrays.
template <class T>
constexpr bool is_flattenable() {
  if constexpr (kIsInstanceOf<T, std::optional> || kIsInstanceOf<T, std::vector>) {
    return is_flattenable<typename T::value_type>();
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return []<size_t... kIndices>(std::index_sequence<kIndices...>) {
      return (is_flattenable<std::tuple_element_t<kIndices, T>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    return std::same_as<T, Tensor> || std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_void_v<T>;
  }
}

/// Arguments or a result, taken apart.
struct Flattened {
  /// `T` must be flattenable, or be a list of such things.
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
    } else if constexpr (kIsInstanceOf<T, std::vector> || kIsInstanceOf<T, ArrayRef>) {
      lengths.push_back(static_cast<int64_t>(value.size()));
      for (const typename T::value_type& item : value) add(item);
    } else {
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

/// The tensors of a compiled call's result, and the `shape` in which to put them.
struct CompiledResult {
  variable_list tensors;
  std::shared_ptr<const std::any> shape;
};

/// The state that the copies of one compiled function share. Its `type` names it if the options do not.
std::shared_ptr<tracing::Callable> make_callable(CompileOptions options, const std::type_info& type);

/// Surrounds one call of a compiled function. It must be destroyed on the thread that made it.
class CompiledCall {
 public:
  /// `callable` must outlive it.
  [[nodiscard]] explicit CompiledCall(tracing::Callable& callable);
  CompiledCall(const CompiledCall&) = delete;
  CompiledCall& operator=(const CompiledCall&) = delete;
  ~CompiledCall();

  /// Whether `skip` may be tried: the function was declared frozen, and has kept that promise so far.
  bool is_frozen() const;
  /// Does the function's work without it. Returns nothing if the caller must run the function.
  std::optional<CompiledResult> skip(Flattened arguments);

  /// These come before and after the function, whose ops are deferred meanwhile. `begin` returns whether `finish` needs
  /// to be told what the function gave.
  bool begin();
  void finish(const Returned& returned = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// `value` with its tensors replaced in order. `tensors` must have one for each.
template <class T>
T with_tensors(T value, const variable_list& tensors) {
  auto next = tensors.begin();
  for_each_tensor(value, [&](Tensor& tensor) { tensor = *next++; });
  return value;
}

/// `value` with undefined tensors in place of its own.
template <class T>
T without_tensors(T value) {
  for_each_tensor(value, [](Tensor& tensor) { tensor.reset(); });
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
  /// Nothing is compiled until the first call.
  explicit CompiledFunction(std::function<Result(Args...)> fn, CompileOptions options = {})
      : fn_(std::make_shared<decltype(fn)>(std::move(fn))),
        callable_(detail::make_callable(std::move(options), fn_->target_type())) {}

  /// Does what `fn` does. A result that it returns by reference is returned by value.
  std::decay_t<Result> operator()(Args... args) const {
    detail::CompiledCall call(*callable_);
    if constexpr (kCanBeSkipped) {
      if (call.is_frozen()) return call_frozen(call, args...);
    }
    call.begin();
    return run([&](const auto&... /*result*/) { call.finish(); }, std::forward<Args>(args)...);
  }

 private:
  using Value = std::decay_t<Result>;
  static constexpr bool kCanBeSkipped =
      detail::is_flattenable<Value>() &&
      (detail::is_flattenable<typename detail::Owned<std::decay_t<Args>>::type>() && ...);

  // Calls `then` with the function's result, if there is one, before that is returned.
  template <class Then>
  Value run(const Then& then, Args... args) const {
    if constexpr (std::is_void_v<Value>) {
      (*fn_)(std::forward<Args>(args)...);
      then();
    } else {
      Value result = (*fn_)(std::forward<Args>(args)...);
      then(std::as_const(result));
      return result;
    }
  }

  template <class... Parts>
  static detail::Flattened flatten(const Parts&... parts) {
    detail::Flattened flat;
    (flat.add(parts), ...);
    return flat;
  }

  // A parameter that is no lvalue reference gets a copy, so that `args` show only what the caller would see changed.
  Value call_frozen(detail::CompiledCall& call, std::remove_reference_t<Args>&... args) const {
    if (const std::optional<detail::CompiledResult> skipped = call.skip(flatten(args...))) {
      if constexpr (std::is_void_v<Value>) {
        return;
      } else {
        return detail::with_tensors(std::any_cast<Value>(*skipped->shape), skipped->tensors);
      }
    }
    const bool is_watched = call.begin();
    const auto finish = [&](const auto&... result) {
      if (!is_watched) return call.finish();
      const detail::Returned returned{flatten(result...), flatten(args...), {detail::without_tensors(result)...}};
      call.finish(returned);
    };
    return run(finish, std::conditional_t<std::is_lvalue_reference_v<Args>, Args, std::decay_t<Args>>(args)...);
  }

  std::shared_ptr<const std::function<Result(Args...)>> fn_;
  std::shared_ptr<tracing::Callable> callable_;
};

/// Compiles a function, or a whole training step. The result has `fn`'s signature, whose parameters must therefore not
/// be `auto`, and does exactly what `fn` does, in less time.
///
/// `fn` runs on every call, and may do anything. Its ops are deferred, and run as one fused program when it returns.
/// Reading a value cuts the program there. Results have their usual nodes, and backward through them is compiled.
///
/// With `options.frozen`, warm calls run the program without `fn`, if `fn` has done nothing that they could not repeat.
/// A tensor that it captures is then used by identity, and a number that it captures keeps its value. The elements of
/// parameters and buffers, gradients, hooks, training modes, optimisers and random generators are always current. `fn`
/// still runs at calls 2, 4, 8 and so on: if it has changed, it runs on every call from then on, after one warning.
template <class Fn>
auto compile(Fn fn, CompileOptions options = {}) {
  using Signature = std::remove_pointer_t<decltype(detail::signature_of(std::function(fn)))>;
  return CompiledFunction<Signature>(std::move(fn), std::move(options));
}

}  // namespace astern
#pragma GCC visibility pop
