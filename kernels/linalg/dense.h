// What the matrix routines work on, and what they ask of a back end.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace astern::kernels::linalg {

/// A view of a matrix. Strides count elements.
template <class T>
struct Dense {
  static Dense packed(void* data, int64_t rows, int64_t columns) {
    return {static_cast<T*>(data), rows, columns, columns, 1};
  }

  T& operator()(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
  Dense block(int64_t top, int64_t height, int64_t left, int64_t width) const {
    return {data + top * row_stride + left * column_stride, height, width, row_stride, column_stride};
  }
  Dense some_rows(int64_t top, int64_t height) const { return block(top, height, 0, columns); }
  Dense some_columns(int64_t left, int64_t width) const { return block(0, rows, left, width); }
  Dense transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  T* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
};

/// A vector that every 64-bit processor has. An alias would lose its attribute as a template's argument.
template <class T>
struct Vector {
  using Type [[gnu::vector_size(16)]] = T;
  static constexpr int kLanes = 16 / sizeof(T);
};

/// The bulk of a routine's work. These definitions are plain loops on one thread, which the CPU's back end replaces.
template <class T>
class Machine {
 public:
  virtual ~Machine() = default;

  /// `c += scale * a b`, where `c` has dense rows.
  virtual void add_product(const Dense<T>& c, T scale, const Dense<T>& a, const Dense<T>& b) const {
    for (int64_t i = 0; i < c.rows; ++i) {
      for (int64_t j = 0; j < c.columns; ++j) {
        T sum = 0;
        for (int64_t k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
        c(i, j) += scale * sum;
      }
    }
  }

  virtual void copy(const Dense<T>& from, const Dense<T>& to) const {
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = 0; j < to.columns; ++j) to(i, j) = from(i, j);
    }
  }

  /// The widest vectors that compiled code may use: 16, 32 or 64 bytes.
  virtual int vector_bytes() const { return 16; }

  /// Calls `work(first, end)` on runs that cover `count` items, each of which takes about `steps` scalar operations.
  virtual void share(int64_t count, double /*steps*/, FunctionRef<void(int64_t, int64_t)> work) const {
    work(0, count);
  }
};

}  // namespace astern::kernels::linalg
