// Reading and writing elements from C++. Autograd does not notice such writes, and code that is being traced cannot
// make such reads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "astern/engine/forward.h"

namespace astern {

/// Gives `a[i][j]` on a tensor's elements, with no bounds checks. It borrows the tensor's data and shape.
template <class T, size_t N>
class TensorAccessor {
  static_assert(N > 0, "use item() or data_ptr() for a 0-dim tensor");

 public:
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data() const { return data_; }
  IntArrayRef sizes() const { return {sizes_, N}; }
  IntArrayRef strides() const { return {strides_, N}; }
  int64_t size(int64_t dim) const { return sizes_[dim]; }
  int64_t stride(int64_t dim) const { return strides_[dim]; }

  /// A `T&` in the last dimension, and otherwise an accessor of one dimension fewer.
  decltype(auto) operator[](int64_t i) const {
    if constexpr (N == 1) {
      return data_[i * strides_[0]];
    } else {
      return TensorAccessor<T, N - 1>(data_ + i * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

/// Whether the one element of `self` is not zero.
bool is_nonzero(const Tensor& self);

class ElementMethods {
 public:
  /// The one element of the tensor. `item<T>` converts it, and throws if it is outside `T`'s range.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }
  bool is_nonzero() const;

  /// The first element; the others are where `strides()` says. `T` must match the dtype.
  void* data_ptr() const;
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(data_of_type(dtype_of<T>()));
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }

  /// `T` must match the dtype, and `N` the number of dimensions.
  template <class T, size_t N>
  TensorAccessor<T, N> accessor() const& {
    const Shape shape = shape_of_rank(N);
    return {data_ptr<T>(), shape.sizes, shape.strides};
  }
  /// It would outlive a temporary.
  template <class T, size_t N>
  TensorAccessor<T, N> accessor() && = delete;

 private:
  struct Shape {
    const int64_t* sizes;
    const int64_t* strides;
  };

  void* data_of_type(Dtype dtype) const;
  Shape shape_of_rank(size_t rank) const;
};

}  // namespace astern
