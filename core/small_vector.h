#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>

#include "astern/core/array_ref.h"

namespace astern {

/// A vector of plain values that needs no heap up to `N` of them. Boost and LLVM each have one, but this header is in
/// nearly every file and theirs are slow to compile.
template <class T, uint32_t N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  SmallVector() = default;
  explicit SmallVector(size_t count, T value = T()) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) { append(ArrayRef<T>(items.begin(), items.size())); }
  SmallVector(ArrayRef<T> items) { append(items); }
  SmallVector(const SmallVector& other) { other.capacity_ == N ? copy_inline(other) : append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(size_t count) {
    if (count > capacity_) [[unlikely]]
      grow(2 * count);
  }
  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  /// `items` must not lie in this vector.
  void append(ArrayRef<T> items) {
    reserve(size_ + items.size());
    T* next = end();
    size_ += static_cast<uint32_t>(items.size());
    for (const T& item : items) *next++ = item;
  }
  void resize(size_t count, T value = T()) {
    reserve(count);
    while (size_ < count) data_[size_++] = value;
    size_ = static_cast<uint32_t>(count);
  }
  void insert_at(size_t position, T value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase_at(size_t position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    pop_back();
  }

 private:
  // Copying a few words whatever the size is faster than a loop, or a call of `memcpy`.
  static constexpr bool kIsShort = N * sizeof(T) <= 64;

  void copy_inline(const SmallVector& other) {
    size_ = other.size_;
    std::memcpy(inline_, other.inline_, kIsShort ? sizeof inline_ : size_ * sizeof(T));
  }

  T* inline_data() { return reinterpret_cast<T*>(inline_); }

  [[gnu::noinline]] void grow(size_t capacity) {
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T)));
    std::copy(begin(), end(), larger);
    release();
    data_ = larger;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void release() {
    if (capacity_ > N) ::operator delete(data_);
  }
  void take(SmallVector& other) {
    size_ = other.size_;
    capacity_ = other.capacity_;
    data_ = capacity_ > N ? other.data_ : inline_data();
    if (capacity_ == N) copy_inline(other);
    other.data_ = other.inline_data();
    other.size_ = 0;
    other.capacity_ = N;
  }

  T* data_ = inline_data();
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) unsigned char inline_[N * sizeof(T)];
};

template <class T, uint32_t N>
bool operator==(const SmallVector<T, N>& a, const SmallVector<T, N>& b) {
  return ArrayRef<T>(a).equals(b);
}

/// Sizes, strides or dimension numbers.
using Dims = SmallVector<int64_t, 5>;

}  // namespace astern
