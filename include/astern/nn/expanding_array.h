// Options that have a value for each spatial dimension, and for which one number may stand.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <vector>

#include "astern/core/array_ref.h"

#pragma GCC visibility push(default)
namespace astern {
namespace detail {

/// Throws unless the two counts agree.
void check_expanding_array(size_t expected, size_t given);
std::ostream& print_expanding_array(std::ostream& out, ArrayRef<int64_t> values);
std::ostream& print_expanding_array(std::ostream& out, ArrayRef<double> values);
std::ostream& print_expanding_array(std::ostream& out, ArrayRef<std::optional<int64_t>> values);

}  // namespace detail

/// Exactly `D` values. It is made from a list of that many, or from one value, which is repeated.
template <size_t D, class T = int64_t>
class ExpandingArray {
 public:
  ExpandingArray(T value) { values_.fill(value); }
  /// These three throw unless there are `D` values.
  ExpandingArray(ArrayRef<T> values) { assign(values); }
  ExpandingArray(std::initializer_list<T> values) { assign(ArrayRef<T>(values)); }
  ExpandingArray(const std::vector<T>& values) { assign(ArrayRef<T>(values)); }

  ExpandingArray(const std::array<T, D>& values) : values_(values) {}

  /// The values, which last as long as this object.
  std::array<T, D>& operator*() { return values_; }
  const std::array<T, D>& operator*() const { return values_; }
  std::array<T, D>* operator->() { return &values_; }
  const std::array<T, D>* operator->() const { return &values_; }
  operator ArrayRef<T>() const { return values_; }
  /// `D`, even if it was made from one value.
  size_t size() const noexcept { return D; }

  /// Prints as `[2, 3]`, or as `2` if `D` is 1.
  friend std::ostream& operator<<(std::ostream& out, const ExpandingArray& array) {
    return detail::print_expanding_array(out, ArrayRef<T>(array.values_));
  }

 protected:
  ExpandingArray() = default;

  template <class Given>
  void assign(ArrayRef<Given> values) {
    detail::check_expanding_array(D, values.size());
    for (size_t i = 0; i < D; ++i) values_[i] = values[i];
  }

  std::array<T, D> values_{};
};

/// The same, where a value may be `nullopt`, which prints as `None`.
template <size_t D, class T = int64_t>
class ExpandingArrayWithOptionalElem : public ExpandingArray<D, std::optional<T>> {
 public:
  using ExpandingArray<D, std::optional<T>>::ExpandingArray;

  /// From plain values, none of which is then `nullopt`.
  ExpandingArrayWithOptionalElem(T value) { this->values_.fill(value); }
  ExpandingArrayWithOptionalElem(ArrayRef<T> values) { this->assign(values); }
  ExpandingArrayWithOptionalElem(std::initializer_list<T> values) { this->assign(ArrayRef<T>(values)); }
  ExpandingArrayWithOptionalElem(const std::vector<T>& values) { this->assign(ArrayRef<T>(values)); }
  ExpandingArrayWithOptionalElem(const std::array<T, D>& values) { this->assign(ArrayRef<T>(values)); }
};

}  // namespace astern
#pragma GCC visibility pop
