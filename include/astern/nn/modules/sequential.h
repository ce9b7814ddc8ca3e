#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "astern/nn/modules/any.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Modules that are called in turn, each on the result of the one before. Wherever one is added, it may be whatever an
/// `AnyModule` is made from. Unless it is given a name, it is registered under its position.
class SequentialImpl : public Cloneable<SequentialImpl> {
 public:
  /// They reach each `AnyModule`. Adding a module invalidates them.
  using Iterator = std::vector<AnyModule>::iterator;
  using ConstIterator = std::vector<AnyModule>::const_iterator;

  SequentialImpl() = default;
  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::same_as<std::remove_cvref_t<First>, SequentialImpl>)
  explicit SequentialImpl(First&& first, Rest&&... rest) {
    push_back(std::forward<First>(first));
    (push_back(std::forward<Rest>(rest)), ...);
  }
  explicit SequentialImpl(std::initializer_list<NamedAnyModule> modules);
  explicit SequentialImpl(OrderedDict<std::string, AnyModule>&& modules);

  /// The first module gets all of `inputs`. Throws if there is none, or unless the last returns a `Result`.
  template <class Result = Tensor, class... Inputs>
  Result forward(Inputs&&... inputs) {
    return run(detail::any_values(std::forward<Inputs>(inputs)...), typeid(Result)).template get<Result>();
  }

  /// These add at the end, and throw if the name is taken. `extend` names by position, and may be given this module.
  template <class Source>
  void push_back(Source&& module) {
    push_back(std::to_string(size()), std::forward<Source>(module));
  }
  template <class Source>
  void push_back(std::string name, Source&& module) {
    add(std::move(name), AnyModule(std::forward<Source>(module)));
  }
  template <class Container>
  void extend(const Container& modules) {
    // By way of a copy, since `modules` may be this.
    std::vector<AnyModule> added;
    for (const auto& module : modules) added.emplace_back(module);
    for (const AnyModule& module : added) push_back(module);
  }

  /// These see the modules in it, in the order of their calls, and not their children.
  size_t size() const noexcept { return current(modules_).size(); }
  bool is_empty() const noexcept { return current(modules_).empty(); }
  Iterator begin() { return current(modules_).begin(); }
  ConstIterator begin() const { return current(modules_).begin(); }
  Iterator end() { return current(modules_).end(); }
  ConstIterator end() const { return current(modules_).end(); }

  /// These throw if there is no such module, or if it is not an `M`.
  std::shared_ptr<Module> operator[](size_t index) const { return ptr(index); }
  std::shared_ptr<Module> ptr(size_t index) const { return entry(index).ptr(); }
  template <class M>
  std::shared_ptr<M> ptr(size_t index) const {
    return entry(index).ptr<M>();
  }
  template <class M>
  M& at(size_t index) {
    return *ptr<M>(index);
  }
  template <class M>
  const M& at(size_t index) const {
    return *ptr<M>(index);
  }

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override;
  void reset() override {}
  void pretty_print(std::ostream& out) const override;

 private:
  void add(std::string name, const AnyModule& module);
  const AnyModule& entry(size_t index) const;
  AnyValue run(detail::AnyValues inputs, const std::type_info& result_type);
  static AnyValue run_modules(Module& sequential, detail::AnyValues& inputs);

  std::vector<AnyModule> modules_;
};

/// The holder of a `SequentialImpl`. It can also be made from names and modules in braces; see `NamedAnyModule`.
class Sequential : public ModuleHolder<SequentialImpl> {
 public:
  using Impl = SequentialImpl;
  using ModuleHolder::ModuleHolder;
  Sequential() = default;
  Sequential(std::initializer_list<NamedAnyModule> modules) : ModuleHolder(std::make_shared<SequentialImpl>(modules)) {}
};

}  // namespace astern::nn
#pragma GCC visibility pop
