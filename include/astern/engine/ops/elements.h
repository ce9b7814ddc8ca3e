// Reading and writing elements from C++. Autograd does not notice such writes, and code that is being traced cannot
// make such reads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Gives `a[i][j]` on a tensor's elements, with no bounds checks. It borrows the tensor's data and shape.
template <class T, size_t N>
class TensorAccessor {
  static_assert(N > 0, "use item() or data_ptr() for a 0-dim tensor");

 public:
  /// `sizes` and `strides` each point at `N` numbers. Usually `Tensor::accessor` calls this.
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  /// The first element and the layout. Strides count elements, and `dim` must be from 0 to `N - 1`.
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

/// Whether the one element of `self` is not zero. Throws unless there is exactly one.
bool is_nonzero(const Tensor& self);

/// The methods of `Tensor` that reach its elements.
class ElementMethods {
 public:
  /// The one element of the tensor, on any device; any other count throws. `item<T>` converts it, and throws if it is
  /// outside `T`'s range.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }
  /// The function above as a method.
  bool is_nonzero() const;

  /// The first element; the others are where `strides()` says. It is in the memory of the tensor's device, and lasts as
  /// long as the storage. Throws if `T` does not match the dtype.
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

  /// Throws unless `T` matches the dtype, `N` is the number of dimensions, and the tensor is on the CPU.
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
#pragma GCC visibility pop
