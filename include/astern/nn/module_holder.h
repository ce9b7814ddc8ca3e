#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <utility>

#include "astern/core/error.h"
#include "astern/nn/hooked_call.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// A shared handle to a module: `Linear` is the holder of a `LinearImpl`. Copies refer to the same module. Reaching
/// into an empty holder throws.
template <class Contained>
class ModuleHolder {
 public:
  /// The module's class.
  using ContainedType = Contained;

  /// These two make a new module from the arguments.
  ModuleHolder() {
    static_assert(std::is_default_constructible_v<Contained>,
                  "this module needs arguments; for a holder that is filled later, write `Linear layer{nullptr}`");
    impl_ = std::make_shared<Contained>();
  }
  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::derived_from<std::remove_cvref_t<First>, ModuleHolder>)
  explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Contained>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  /// Empty.
  ModuleHolder(std::nullptr_t) {}
  /// Shares a module that exists. A null pointer makes an empty holder.
  ModuleHolder(std::shared_ptr<Contained> module) : impl_(std::move(module)) {}

  /// A holder is true if it has a module.
  bool is_empty() const { return impl_ == nullptr; }
  explicit operator bool() const { return !is_empty(); }

  /// The module. These throw if the holder is empty, so none gives null.
  const std::shared_ptr<Contained>& ptr() const {
    if (is_empty()) throw Error("ModuleHolder: the holder is empty; assign a module to it before using it");
    return impl_;
  }
  Contained* get() { return ptr().get(); }
  const Contained* get() const { return ptr().get(); }
  Contained* operator->() { return get(); }
  const Contained* operator->() const { return get(); }
  Contained& operator*() { return *get(); }
  const Contained& operator*() const { return *get(); }

  /// The module's `forward`, amid its hooks.
  template <class... Args>
  decltype(auto) operator()(Args&&... args) {
    return detail::call_with_hooks(*get(), std::forward<Args>(args)...);
  }
  /// The module's `operator[]`.
  template <class Index>
  decltype(auto) operator[](Index&& index) {
    return (*get())[std::forward<Index>(index)];
  }

  /// Prints the module and its descendants.
  friend std::ostream& operator<<(std::ostream& out, const ModuleHolder& holder) { return out << *holder; }

 protected:
  std::shared_ptr<Contained> impl_;  ///< Null if the holder is empty.
};

}  // namespace astern::nn
#pragma GCC visibility pop

/// Defines `Name` as the holder of `ImplType`.
#define ASTERN_MODULE_IMPL(Name, ImplType)                    \
  class Name : public ::astern::nn::ModuleHolder<ImplType> {  \
   public:                                                    \
    using ::astern::nn::ModuleHolder<ImplType>::ModuleHolder; \
    using Impl [[maybe_unused]] = ImplType;                   \
  }

/// Defines `Name` as the holder of `NameImpl`.
#define ASTERN_MODULE(Name) ASTERN_MODULE_IMPL(Name, Name##Impl)
