// Making new tensors. Unless it says otherwise, a factory gives a contiguous tensor of the default dtype.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Uninitialised.
Tensor empty(IntArrayRef size, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);
/// Uninitialised, with exactly these strides, which count elements.
Tensor empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options = {});

/// Filled with one value. `full` gives bool or int64 by default if that is what the value is.
Tensor zeros(IntArrayRef size, TensorOptions options = {});
Tensor ones(IntArrayRef size, TensorOptions options = {});
Tensor full(IntArrayRef size, const Scalar& fill_value, TensorOptions options = {});
/// A 0-dim tensor. Unlike `full`, it has the default dtype even for an integer.
Tensor scalar_tensor(const Scalar& value, TensorOptions options = {});

/// With `self`'s shape, and by default its dtype, its device and its order in memory.
Tensor empty_like(const Tensor& self, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);
Tensor zeros_like(const Tensor& self, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);
Tensor ones_like(const Tensor& self, TensorOptions options = {}, std::optional<MemoryFormat> format = std::nullopt);
Tensor full_like(const Tensor& self, const Scalar& fill_value, TensorOptions options = {},
                 std::optional<MemoryFormat> format = std::nullopt);

/// `start, start + step, ...`, stopping before `end`. It is int64 by default if all three are integers.
Tensor arange(const Scalar& end, TensorOptions options = {});
Tensor arange(const Scalar& start, const Scalar& end, TensorOptions options = {});
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, TensorOptions options = {});

/// `steps` evenly spaced values, both ends included; and `base` to the power of those.
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, TensorOptions options = {});
Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps, double base = 10, TensorOptions options = {});

/// `n` rows and `m` columns, with ones on the diagonal.
Tensor eye(int64_t n, TensorOptions options = {});
Tensor eye(int64_t n, int64_t m, TensorOptions options = {});

/// The rows and the columns of the elements that `tril` and `triu` keep, as `[2, count]`. It is int64 by default.
Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset = 0, TensorOptions options = {});
Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset = 0, TensorOptions options = {});

/// What `tensor` takes: a number, a list of numbers, or braces nested to any depth around lists of equal length.
class TensorData {
 public:
  /// An empty vector, a 0-dim value, or a vector. The numbers are copied.
  TensorData() : sizes_{0} {}
  TensorData(const Scalar& value) : values_{value} {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(T value) : values_{Scalar(value)}, kind_(kind_of<T>()) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(ArrayRef<T> values)
      : sizes_{std::ssize(values)}, values_(values.begin(), values.end()), kind_(kind_of<T>()) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(const std::vector<T>& values)
      : sizes_{std::ssize(values)}, values_(values.begin(), values.end()), kind_(kind_of<T>()) {}
  /// Adds a first dimension. Throws unless the rows have one shape.
  TensorData(std::initializer_list<TensorData> rows);

 private:
  friend Tensor tensor(const TensorData& data, TensorOptions options);

  template <class T>
  static constexpr Dtype kind_of() {
    if constexpr (std::is_same_v<T, uint8_t> || (std::is_signed_v<T> && sizeof(T) <= 2)) return dtype_of<T>();
    return Scalar(T()).type();
  }

  std::vector<int64_t> sizes_;
  std::vector<Scalar> values_;
  Dtype kind_ = values_.empty() ? kFloat64 : values_[0].type();
};

/// A copy of `data`. By default bools, bytes and shorts keep their type, other integers give int64, and floating-point
/// numbers the default dtype.
Tensor tensor(const TensorData& data, TensorOptions options = {});

/// Frees the memory that was given to `from_blob`.
using Deleter = std::function<void(void*)>;
/// A tensor over the caller's memory, which must stay valid while the tensor or any view of it lives. When the last is
/// gone, `deleter(data)` is called. It is not called if `from_blob` throws.
Tensor from_blob(void* data, IntArrayRef sizes, TensorOptions options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {});
Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter, TensorOptions options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter, TensorOptions options = {});

/// The factories of the same name, with this tensor's dtype and device by default.
class FactoryMethods {
 public:
  Tensor new_empty(IntArrayRef size, TensorOptions options = {}) const;
  Tensor new_empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options = {}) const;
  Tensor new_zeros(IntArrayRef size, TensorOptions options = {}) const;
  Tensor new_ones(IntArrayRef size, TensorOptions options = {}) const;
  Tensor new_full(IntArrayRef size, const Scalar& fill_value, TensorOptions options = {}) const;
};

}  // namespace astern
#pragma GCC visibility pop
