// Collections that register the modules in them. They have no `forward`.
#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "astern/nn/modules/any.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Each module is registered under its position. It may be given as a holder, as a `std::shared_ptr`, or itself, to be
/// copied or moved.
class ModuleListImpl : public Cloneable<ModuleListImpl> {
 public:
  /// They reach each module's pointer. Adding a module invalidates them.
  using Iterator = std::vector<std::shared_ptr<Module>>::iterator;
  using ConstIterator = std::vector<std::shared_ptr<Module>>::const_iterator;

  ModuleListImpl() = default;
  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::same_as<std::remove_cvref_t<First>, ModuleListImpl>)
  explicit ModuleListImpl(First&& first, Rest&&... rest) {
    push_back(std::forward<First>(first));
    (push_back(std::forward<Rest>(rest)), ...);
  }

  /// Throws if the module is null, or contains this list.
  template <detail::Shareable Source>
  void push_back(Source&& module) {
    insert(size(), std::forward<Source>(module));
  }
  /// Those after it move up, and are renamed. Throws if `index` is above `size()`.
  template <detail::Shareable Source>
  void insert(size_t index, Source&& module) {
    add(index, detail::share(std::forward<Source>(module)));
  }
  /// Appends each, in order. `modules` may be this list.
  template <class Container>
  void extend(const Container& modules) {
    // By way of a copy, since `modules` may be this.
    std::vector<std::shared_ptr<Module>> added;
    for (const auto& module : modules) added.push_back(detail::share(module));
    for (const auto& module : added) push_back(module);
  }

  /// These see the modules in it, in order, and not their children.
  size_t size() const noexcept { return current(modules_).size(); }
  bool is_empty() const noexcept { return current(modules_).empty(); }
  Iterator begin() { return current(modules_).begin(); }
  ConstIterator begin() const { return current(modules_).begin(); }
  Iterator end() { return current(modules_).end(); }
  ConstIterator end() const { return current(modules_).end(); }

  /// These throw if there is no such module. If it is not an `M`, `ptr` gives null and `at` throws.
  std::shared_ptr<Module> operator[](size_t index) const { return ptr(index); }
  std::shared_ptr<Module> ptr(size_t index) const;
  template <class M>
  std::shared_ptr<M> ptr(size_t index) const {
    return std::dynamic_pointer_cast<M>(ptr(index));
  }
  template <class M>
  M& at(size_t index) {
    return detail::module_as<M>("ModuleList", *ptr(index));
  }
  template <class M>
  const M& at(size_t index) const {
    return detail::module_as<M>("ModuleList", *ptr(index));
  }

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override;
  void reset() override {}
  void pretty_print(std::ostream& out) const override;

 private:
  void add(size_t index, const std::shared_ptr<Module>& module);

  std::vector<std::shared_ptr<Module>> modules_;
};
ASTERN_MODULE(ModuleList);

/// Each module is registered under its key, in the order of insertion.
class ModuleDictImpl : public Cloneable<ModuleDictImpl> {
  using Modules = OrderedDict<std::string, std::shared_ptr<Module>>;
  using Pairs = std::vector<std::pair<std::string, std::shared_ptr<Module>>>;

 public:
  /// They reach items with a `key()` and a `value()`. Adding or removing a module invalidates them.
  using Iterator = Modules::Iterator;
  using ConstIterator = Modules::ConstIterator;

  ModuleDictImpl() = default;
  explicit ModuleDictImpl(const Pairs& modules) { update(modules); }
  explicit ModuleDictImpl(const Modules& modules) { update(modules); }

  /// These add modules, or replace those of the same keys. `Container` is an `OrderedDict` or a `ModuleDictImpl`.
  void update(const Pairs& modules);
  template <class Container>
  void update(const Container& modules) {
    for (const auto& item : modules) put(item.key(), item.value());
  }
  /// These unregister what they remove. `pop` throws if the key is not there.
  std::shared_ptr<Module> pop(const std::string& key);
  void clear();

  /// These see the modules in it, in order, and not their children.
  size_t size() const noexcept { return current(modules_).size(); }
  bool empty() const noexcept { return current(modules_).is_empty(); }
  bool contains(const std::string& key) const noexcept { return current(modules_).contains(key); }
  Pairs items() const;
  std::vector<std::string> keys() const;
  std::vector<std::shared_ptr<Module>> values() const;
  Iterator begin() { return current(modules_).begin(); }
  ConstIterator begin() const { return current(modules_).begin(); }
  Iterator end() { return current(modules_).end(); }
  ConstIterator end() const { return current(modules_).end(); }

  /// These throw if there is no such module, or if it is not an `M`.
  std::shared_ptr<Module> operator[](const std::string& key) const;
  template <class M>
  M& at(const std::string& key) {
    return detail::module_as<M>("ModuleDict", *(*this)[key]);
  }
  template <class M>
  const M& at(const std::string& key) const {
    return detail::module_as<M>("ModuleDict", *(*this)[key]);
  }

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override;
  void reset() override {}
  void pretty_print(std::ostream& out) const override;

 private:
  void put(const std::string& key, const std::shared_ptr<Module>& module);

  Modules modules_{"ModuleDict: the key"};
};
ASTERN_MODULE(ModuleDict);

}  // namespace astern::nn
#pragma GCC visibility pop
