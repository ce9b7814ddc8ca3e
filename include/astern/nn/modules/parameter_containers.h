// Collections that register the tensors in them as parameters. Each tensor keeps its own `requires_grad`.
#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// Each tensor is registered under its position. Iterating gives the items of an `OrderedDict`.
class ParameterListImpl : public Cloneable<ParameterListImpl> {
  using Parameters = OrderedDict<std::string, Tensor>;

 public:
  /// They reach items with a `key()` and a `value()`. Adding or removing a tensor invalidates them.
  using Iterator = Parameters::Iterator;
  using ConstIterator = Parameters::ConstIterator;

  ParameterListImpl() = default;
  template <std::same_as<Tensor>... Rest>
  explicit ParameterListImpl(const Tensor& first, const Rest&... rest) {
    append(first);
    (append(rest), ...);
  }

  /// These add at the end, and share the tensors rather than copy them. `parameters` may be this list.
  void append(const Tensor& parameter);
  void append(const Parameters::Item& item) { append(item.value()); }
  template <class Container>
  void extend(const Container& parameters) {
    // By way of a copy, since `parameters` may be this.
    for (const auto& parameter : std::vector(parameters.begin(), parameters.end())) append(parameter);
  }
  template <class Container>
  ParameterListImpl& operator+=(const Container& parameters) {
    extend(parameters);
    return *this;
  }

  /// These see the tensors in the order of insertion.
  size_t size() const noexcept { return current(parameters_).size(); }
  bool is_empty() const noexcept { return current(parameters_).is_empty(); }
  Iterator begin() { return current(parameters_).begin(); }
  ConstIterator begin() const { return current(parameters_).begin(); }
  Iterator end() { return current(parameters_).end(); }
  ConstIterator end() const { return current(parameters_).end(); }

  /// These throw if there is no such tensor.
  Tensor& at(size_t index) { return *current(parameters_)[index]; }
  const Tensor& at(size_t index) const { return *current(parameters_)[index]; }
  Tensor& operator[](size_t index) { return at(index); }
  const Tensor& operator[](size_t index) const { return at(index); }

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override;
  void reset() override {}
  void pretty_print(std::ostream& out) const override;
};
ASTERN_MODULE(ParameterList);

/// Each tensor is registered under its key, in the order of insertion.
class ParameterDictImpl : public Cloneable<ParameterDictImpl> {
  using Parameters = OrderedDict<std::string, Tensor>;

 public:
  /// They reach items with a `key()` and a `value()`. Adding or removing a tensor invalidates them.
  using Iterator = Parameters::Iterator;
  using ConstIterator = Parameters::ConstIterator;

  ParameterDictImpl() = default;
  explicit ParameterDictImpl(const Parameters& parameters);

  /// Throws if the key is already there.
  Tensor& insert(const std::string& key, const Tensor& parameter);
  /// Replaces tensors with those of an `OrderedDict` or a `ParameterDictImpl`. Throws if a key is not there.
  template <class Container>
  void update(const Container& parameters) {
    for (const auto& item : parameters) changing(*this).get(item.key()) = item.value();
    tell_watchers();
  }
  /// Unregisters the tensor, and returns it. Throws if the key is not there.
  Tensor pop(const std::string& key);
  /// Unregisters them all.
  void clear() { changing(parameters_).clear(); }

  /// These see the tensors in the order of insertion.
  size_t size() const noexcept { return current(parameters_).size(); }
  bool empty() const noexcept { return current(parameters_).is_empty(); }
  bool contains(const std::string& key) const noexcept { return current(parameters_).contains(key); }
  std::vector<std::string> keys() const;
  std::vector<Tensor> values() const;
  Iterator begin() { return current(parameters_).begin(); }
  ConstIterator begin() const { return current(parameters_).begin(); }
  Iterator end() { return current(parameters_).end(); }
  ConstIterator end() const { return current(parameters_).end(); }

  /// These throw if there is no such tensor.
  Tensor& get(const std::string& key) { return current(parameters_)[key]; }
  const Tensor& get(const std::string& key) const { return current(parameters_)[key]; }
  Tensor& operator[](const std::string& key) { return get(key); }
  const Tensor& operator[](const std::string& key) const { return get(key); }

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override;
  void reset() override {}
  void pretty_print(std::ostream& out) const override;
};
ASTERN_MODULE(ParameterDict);

}  // namespace astern::nn
#pragma GCC visibility pop
