#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <type_traits>
#include <vector>

#include "astern/core/error.h"

#pragma GCC visibility push(default)
namespace astern {

/// A borrowed, read-only list, for arguments. It must not outlive what it was made from: one made from braces or
/// from a single value lasts until the end of the full expression.
template <class T>
class ArrayRef {
 public:
  /// What standard algorithms expect of a container.
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  /// Refers to no elements, one value, a braced list, or a range in memory. No element is copied.
  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& one) : data_(&one), size_(1) {}
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(std::data(list), list.size()) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* first, const T* last) : data_(first), size_(last - first) {}

  /// Refers to a contiguous container's elements, and is valid until the container is destroyed or reallocates.
  template <class Container>
    requires std::same_as<decltype(std::data(std::declval<const Container&>())), const T*>
  constexpr ArrayRef(const Container& items) : data_(std::data(items)), size_(std::size(items)) {}

  /// As for `std::span`: `operator[]` does not check its index.
  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr auto rbegin() const { return std::make_reverse_iterator(end()); }
  constexpr auto rend() const { return std::make_reverse_iterator(begin()); }
  constexpr const T& operator[](size_t i) const { return data_[i]; }

  /// These throw if they would reach past the end. A slice borrows the same elements.
  constexpr const T& at(size_t i) const { return slice(i, 1)[0]; }
  constexpr const T& front() const { return at(0); }
  constexpr const T& back() const { return at(size_ - 1); }
  constexpr ArrayRef slice(size_t first, size_t count) const {
    if (first > size_ || count > size_ - first) throw Error("ArrayRef: index past the end of the list");
    return ArrayRef(data_ + first, count);
  }
  constexpr ArrayRef slice(size_t first) const { return slice(first, size_ - first); }

  /// A copy that owns its elements.
  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
  /// Compares lengths and elements, not addresses.
  constexpr bool equals(ArrayRef other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
  friend constexpr bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

/// Sizes, strides or dimensions.
using IntArrayRef = ArrayRef<int64_t>;

/// Prints as `[2, 3]`.
std::ostream& operator<<(std::ostream& out, IntArrayRef list);

}  // namespace astern
#pragma GCC visibility pop
