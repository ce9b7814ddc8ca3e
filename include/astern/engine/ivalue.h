#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "astern/core/error.h"
#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// A list that an `IValue` holds.
template <class T>
class List : public std::vector<T> {
 public:
  using std::vector<T>::vector;
  List(std::vector<T> items) : std::vector<T>(std::move(items)) {}

  /// A copy of one element. Throws `std::out_of_range` past the end.
  T get(size_t index) const { return this->at(index); }
  /// A copy of them all.
  std::vector<T> vec() const { return *this; }
};

/// A dictionary that an `IValue` holds, in the order of insertion. A look-up goes through the keys one by one.
template <class Key, class Mapped>
class Dict {
 public:
  /// A key and its value.
  class Entry {
   public:
    Entry(Key key, Mapped value) : key_(std::move(key)), value_(std::move(value)) {}
    const Key& key() const { return key_; }
    const Mapped& value() const { return value_; }

   private:
    Key key_;
    Mapped value_;
  };

  /// The entries.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  /// If there is no such key, these give `end()`, give false, and throw.
  auto find(const Key& key) const {
    auto entry = begin();
    while (entry != end() && !(entry->key() == key)) ++entry;
    return entry;
  }
  bool contains(const Key& key) const { return find(key) != end(); }
  Mapped at(const Key& key) const {
    if (!contains(key)) throw Error("Dict::at: there is no such key");
    return find(key)->value();
  }

  /// `insert` keeps an old value. `append` does not look for one.
  void insert(Key key, Mapped value) {
    if (!contains(key)) append(std::move(key), std::move(value));
  }
  void insert_or_assign(Key key, Mapped value) {
    if (!contains(key)) return append(std::move(key), std::move(value));
    entries_[find(key) - begin()] = {key, std::move(value)};
  }
  void append(Key key, Mapped value) { entries_.emplace_back(std::move(key), std::move(value)); }

 private:
  std::vector<Entry> entries_;
};

class IValue;
/// A dictionary of any values, as a pickle has.
using GenericDict = Dict<IValue, IValue>;
namespace ivalue {
class Tuple;
}
namespace impl {
/// LibTorch's names for the containers of any values.
using astern::GenericDict;
using GenericList = List<IValue>;
}  // namespace impl

/// One value of a few kinds, for `AutogradContext::saved_data` and for files. Each `toX` throws unless `isX`: nothing
/// is converted.
class IValue {
 public:
  /// The kinds; `std::monostate` is None.
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, Device, Tensor, List<bool>,
                             List<int64_t>, List<double>, List<Tensor>, List<IValue>,
                             std::shared_ptr<const ivalue::Tuple>, std::shared_ptr<const GenericDict>>;

  /// None; or for an optional that has a value, that value.
  IValue() = default;
  IValue(std::nullopt_t) {}
  template <class T>
  IValue(const std::optional<T>& value) : IValue(value ? IValue(*value) : IValue()) {}

  /// A number is held as a bool, an int or a double; a dtype or memory format, as an int.
  IValue(const Scalar& value);
  template <class T>
    requires std::is_arithmetic_v<T>
  IValue(T value) : IValue(Scalar(value)) {}
  IValue(Dtype value) : value_(static_cast<int64_t>(value)) {}
  IValue(MemoryFormat value) : value_(static_cast<int64_t>(value)) {}

  /// Text is copied. A tensor is held by its handle, so its elements are shared.
  IValue(std::string text) : value_(std::move(text)) {}
  IValue(std::string_view text) : value_(std::string(text)) {}
  IValue(const char* text) : value_(std::string(text)) {}
  IValue(Device device) : value_(device) {}
  IValue(Tensor tensor) : value_(std::move(tensor)) {}

  /// Copies a vector, array or `ArrayRef` of bool, int64_t, double, Tensor or IValue.
  template <class Items, class T = typename Items::value_type>
    requires(std::same_as<T, bool> || std::same_as<T, int64_t> || std::same_as<T, double> || std::same_as<T, Tensor> ||
             std::same_as<T, IValue>) &&
            requires(const Items& items) { items.begin(); }
  IValue(const Items& items) : value_(List<T>(items.begin(), items.end())) {}

  /// These copy the container. A custom function that saves one, or a list of IValues, cannot be compiled.
  IValue(std::shared_ptr<const ivalue::Tuple> tuple);
  template <class... Items>
  IValue(const std::tuple<Items...>& items)
      : IValue(tuple_of(std::apply([](const auto&... item) { return std::vector<IValue>{item...}; }, items))) {}
  template <class Key, class Mapped>
  IValue(const Dict<Key, Mapped>& dictionary) {
    auto generic = std::make_shared<GenericDict>();
    for (const auto& entry : dictionary) generic->append(entry.key(), entry.value());
    value_ = std::move(generic);
  }

  /// Compares numbers, text and devices, which may be keys. Any other two are equal only if both are None.
  bool operator==(const IValue& other) const;

  /// Which kind it holds. Exactly one is true, apart from `isScalar` and `isList`, which each cover several.
  bool isNone() const { return holds<std::monostate>(); }
  bool isBool() const { return holds<bool>(); }
  bool isInt() const { return holds<int64_t>(); }
  bool isDouble() const { return holds<double>(); }
  bool isScalar() const { return isBool() || isInt() || isDouble(); }
  bool isString() const { return holds<std::string>(); }
  bool isDevice() const { return holds<Device>(); }
  bool isTensor() const { return holds<Tensor>(); }
  bool isBoolList() const { return holds<List<bool>>(); }
  bool isIntList() const { return holds<List<int64_t>>(); }
  bool isDoubleList() const { return holds<List<double>>(); }
  bool isTensorList() const { return holds<List<Tensor>>(); }
  bool isList() const {
    return isBoolList() || isIntList() || isDoubleList() || isTensorList() || holds<List<IValue>>();
  }
  bool isTuple() const { return holds<std::shared_ptr<const ivalue::Tuple>>(); }
  bool isGenericDict() const { return holds<std::shared_ptr<const GenericDict>>(); }

  /// The value. A dtype or memory format needs `isInt`. References and views last until this is assigned to or
  /// destroyed; the `Vector` forms copy.
  bool toBool() const;
  int64_t toInt() const;
  double toDouble() const;
  Scalar toScalar() const;
  Dtype toScalarType() const;
  MemoryFormat toMemoryFormat() const;
  const std::string& toStringRef() const;
  std::string_view toStringView() const { return toStringRef(); }
  Device toDevice() const;
  const Tensor& toTensor() const;
  Tensor& toTensor() { return const_cast<Tensor&>(std::as_const(*this).toTensor()); }
  const List<bool>& toBoolList() const;
  const List<int64_t>& toIntList() const;
  const List<double>& toDoubleList() const;
  const List<Tensor>& toTensorList() const;
  std::vector<int64_t> toIntVector() const { return toIntList(); }
  std::vector<double> toDoubleVector() const { return toDoubleList(); }
  std::vector<Tensor> toTensorVector() const { return toTensorList(); }
  /// `toList` takes any kind of list. It and `toGenericDict` copy.
  List<IValue> toList() const;
  GenericDict toGenericDict() const;
  std::shared_ptr<const ivalue::Tuple> toTuple() const;
  const ivalue::Tuple& toTupleRef() const { return *toTuple(); }

  /// The same by type, for generic code. An int or a double is cast to a narrower `T` with no check.
  template <class T>
  T to() const {
    if constexpr (std::same_as<T, Scalar>) {
      return toScalar();
    } else if constexpr (std::same_as<T, Dtype>) {
      return toScalarType();
    } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      return static_cast<T>(toInt());
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(toDouble());
    } else if constexpr (requires(T list) { list.emplace_back(); }) {
      return as<List<typename T::value_type>>("to");
    } else {
      return as<T>("to");
    }
  }
  /// `nullopt` for None, and otherwise `to<T>()`.
  template <class T>
  std::optional<T> toOptional() const {
    return isNone() ? std::nullopt : std::optional<T>(to<T>());
  }

  /// Such as `Int` or `TensorList`.
  std::string tagKind() const;
  /// For `std::visit`.
  const Value& value() const { return value_; }

 private:
  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(value_);
  }
  template <class T>
  const T& as(std::string_view op) const {
    if (!holds<T>()) refuse(op);
    return std::get<T>(value_);
  }
  [[noreturn]] void refuse(std::string_view op) const;
  static IValue tuple_of(std::vector<IValue> items);

  Value value_;
};

/// A fixed sequence of values.
class ivalue::Tuple {
 public:
  explicit Tuple(std::vector<IValue> elements) : elements_(std::move(elements)) {}
  static std::shared_ptr<const Tuple> create(std::vector<IValue> elements) {
    return std::make_shared<const Tuple>(std::move(elements));
  }

  const std::vector<IValue>& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

 private:
  std::vector<IValue> elements_;
};

}  // namespace astern
#pragma GCC visibility pop
