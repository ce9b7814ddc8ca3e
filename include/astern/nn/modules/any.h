// A module whose `forward` is checked against its arguments when it is called, rather than when that is compiled.
#pragma once

#include <any>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {
namespace detail {

/// Throws an `Error`: `what` is a `found`, but should be a `wanted`.
[[noreturn]] void throw_wrong_type(const std::string& what, const std::type_info& found, const std::type_info& wanted);

/// The three ways to hand a module to a container: by its holder, by a pointer, or itself, to be copied or moved.
template <class M>
std::shared_ptr<M> share(const ModuleHolder<M>& holder) {
  return holder.ptr();
}
template <std::derived_from<Module> M>
std::shared_ptr<M> share(std::shared_ptr<M> module) {
  return module;
}
template <class M>
  requires std::derived_from<std::remove_cvref_t<M>, Module>
auto share(M&& module) {
  return std::make_shared<std::remove_cvref_t<M>>(std::forward<M>(module));
}

template <class Source>
concept Shareable = requires(Source&& source) { detail::share(std::forward<Source>(source)); };

/// Throws, naming `op`, unless the module is an `M`.
template <class M>
M& module_as(const char* op, Module& module) {
  if (auto* found = dynamic_cast<M*>(&module)) return *found;
  throw_wrong_type(op + std::string(": the module"), typeid(module), typeid(M));
}

}  // namespace detail

/// A value of any copyable type. It is never converted: an `int` is not an `int64_t`.
class AnyValue {
 public:
  /// Copies or moves the value in.
  template <class T>
    requires(!std::same_as<std::decay_t<T>, AnyValue>)
  explicit AnyValue(T&& value) : value_(std::forward<T>(value)), find_tensors_(&find_tensors_in<std::decay_t<T>>) {}

  /// Null unless the value is a `T`.
  template <class T>
  T* try_get() {
    return std::any_cast<T>(&value_);
  }
  /// Throws unless it is.
  template <class T>
  T get() const {
    if (const T* value = std::any_cast<T>(&value_)) return *value;
    detail::throw_wrong_type("AnyValue: the value", type_info(), typeid(T));
  }
  /// The value's type, with no reference or `const`.
  const std::type_info& type_info() const noexcept { return value_.type(); }

 private:
  friend class AnyModule;

  template <class T>
  static void find_tensors_in(AnyValue& value, detail::TensorSlots& slots) {
    detail::find_tensors(*value.try_get<T>(), slots);
  }

  std::any value_;
  void (*find_tensors_)(AnyValue&, detail::TensorSlots&);
};

namespace detail {

using AnyValues = std::vector<AnyValue>;
using ForwardDefaults = std::vector<std::pair<size_t, AnyValue>>;

template <class... Args>
AnyValues any_values(Args&&... args) {
  AnyValues values;
  (values.emplace_back(std::forward<Args>(args)), ...);
  return values;
}

/// Calls `forward` on values whose types are known only at run time.
struct ErasedForward {
  // A `forward` that is overloaded or a template is taken to have one parameter, a tensor.
  template <class M>
  static AnyValue call(Module& module, AnyValues& values) {
    M& typed = dynamic_cast<M&>(module);
    if constexpr (requires { typed.forward_defaults_(); }) add_defaults(values, typed.forward_defaults_());
    if constexpr (requires { parameters_of(&M::forward); }) {
      using Parameters = decltype(parameters_of(&M::forward));
      return call_with<Parameters>(typed, values, std::make_index_sequence<std::tuple_size_v<Parameters>>());
    } else {
      static_assert(requires { typed.forward(Tensor()); }, "this module has no forward() that a container can call");
      return call_with<std::tuple<Tensor>>(typed, values, std::make_index_sequence<1>());
    }
  }

 private:
  template <class Result, class Class, class... Parameters>
  static std::tuple<Parameters...> parameters_of(Result (Class::*)(Parameters...));
  template <class Result, class Class, class... Parameters>
  static std::tuple<Parameters...> parameters_of(Result (Class::*)(Parameters...) const);

  // With the parameters `I`, or else with fewer, which leaves the rest to `forward`'s default arguments.
  template <class Parameters, class M, size_t... I>
  static AnyValue call_with(M& module, AnyValues& values, std::index_sequence<I...> /*parameters*/) {
    constexpr size_t count = sizeof...(I);
    if constexpr (requires { module.forward(std::declval<std::tuple_element_t<I, Parameters>>()...); }) {
      if (values.size() == count) {
        return AnyValue(module.forward(argument<std::tuple_element_t<I, Parameters>>(module, values, I)...));
      }
      if constexpr (count > 0) return call_with<Parameters>(module, values, std::make_index_sequence<count - 1>());
    }
    throw_wrong_count(module, values.size(), std::tuple_size_v<Parameters>);
  }

  template <class Parameter, class Value = std::remove_cvref_t<Parameter>>
  static Parameter&& argument(const Module& module, AnyValues& values, size_t index) {
    if (Value* value = values[index].try_get<Value>()) return static_cast<Parameter&&>(*value);
    throw_wrong_argument(module, index, values[index].type_info(), typeid(Value));
  }

  static void add_defaults(AnyValues& values, const ForwardDefaults& defaults);
  [[noreturn]] static void throw_wrong_count(const Module& module, size_t given, size_t parameters);
  [[noreturn]] static void throw_wrong_argument(const Module& module, size_t index, const std::type_info& found,
                                                const std::type_info& wanted);
};

}  // namespace detail

/// A shared handle to a module of any class whose `forward` returns a value. Using an empty one throws.
class AnyModule {
 public:
  /// Empty.
  AnyModule() = default;
  /// From a holder, a `std::shared_ptr`, or a module itself, which is copied or moved.
  template <detail::Shareable Source>
  explicit AnyModule(Source&& module) {
    *this = detail::share(std::forward<Source>(module));
  }
  /// Shares that module in place of any that it held.
  template <class M>
  AnyModule& operator=(std::shared_ptr<M> module) {
    hold(std::move(module), typeid(M), &detail::ErasedForward::call<M>);
    return *this;
  }

  /// A handle to a deep copy.
  AnyModule clone(std::optional<Device> device = std::nullopt) const;

  /// These run the module's hooks too. They throw unless the arguments have exactly the types of its parameters. Those
  /// with a default may be left out.
  template <class... Args>
  AnyValue any_forward(Args&&... args) {
    return call(detail::any_values(std::forward<Args>(args)...));
  }
  template <class Result = Tensor, class... Args>
  Result forward(Args&&... args) {
    return any_forward(std::forward<Args>(args)...).template get<Result>();
  }

  /// The module as an `M`, which for `get` may also be its holder's class. These throw if it is something else.
  template <std::derived_from<Module> M>
  M& get() {
    return *ptr<M>();
  }
  template <std::derived_from<Module> M>
  const M& get() const {
    return *ptr<M>();
  }
  template <class Holder, class M = typename Holder::ContainedType>
  Holder get() const {
    return Holder(ptr<M>());
  }
  template <class M>
  std::shared_ptr<M> ptr() const {
    return {module_, &detail::module_as<M>("AnyModule", *ptr())};
  }
  /// The module, whatever its class.
  std::shared_ptr<Module> ptr() const;

  /// The class that the module was given as.
  const std::type_info& type_info() const;
  /// Never throws. An empty one can be filled by assignment.
  bool is_empty() const noexcept { return module_ == nullptr; }

 private:
  friend class SequentialImpl;
  using Forward = AnyValue (*)(Module& module, detail::AnyValues& values);

  void hold(std::shared_ptr<Module> module, const std::type_info& type, Forward forward);
  void check_not_empty() const;
  AnyValue call(detail::AnyValues values);
  static AnyValue call_with_hooks(Module& module, Forward forward, detail::AnyValues& values);

  std::shared_ptr<Module> module_;
  const std::type_info* type_ = nullptr;
  Forward forward_ = nullptr;
};

/// One entry of `Sequential({{"hidden", Linear(2, 3)}, {"relu", ReLU()}})`.
class NamedAnyModule {
 public:
  /// `module` is an `AnyModule`, or whatever one is made from.
  template <class Source>
    requires std::constructible_from<AnyModule, Source>
  NamedAnyModule(std::string name, Source&& module) : name_(std::move(name)), module_(std::forward<Source>(module)) {}

  /// What the module will be registered under.
  const std::string& name() const noexcept { return name_; }
  /// The handle, which shares the module.
  AnyModule& module() noexcept { return module_; }
  const AnyModule& module() const noexcept { return module_; }

 private:
  std::string name_;
  AnyModule module_;
};

}  // namespace astern::nn
#pragma GCC visibility pop

/// In a module's class: values for the last parameters of `forward`, as `{position, AnyValue(value)}, ...`, which an
/// `AnyModule` passes when they are left out. Ordinary default arguments work without it.
#define ASTERN_FORWARD_DEFAULTS(...)                 \
  friend struct ::astern::nn::detail::ErasedForward; \
  ::astern::nn::detail::ForwardDefaults forward_defaults_() const { return {__VA_ARGS__}; }
