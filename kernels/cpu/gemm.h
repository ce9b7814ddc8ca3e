// One matrix product on one thread.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "astern/core/dtype.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

/// Strides are in elements.
struct Matrix {
  char* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;

  Matrix block(int64_t first_row, int64_t num_rows, int64_t first_column, int64_t num_columns, Dtype dtype) const {
    const int64_t offset = first_row * row_stride + first_column * column_stride;
    return {data + offset * elementSize(dtype), num_rows, num_columns, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

/// What a product is added to.
struct Addend {
  Matrix matrix = {};           // With dense rows, or else all zeros for none. It may be the result itself.
  const void* scale = nullptr;  // Of the product, in its dtype. Null for 1.
};

/// Generated code, for any numeric dtype and any strides. An element's sum depends only on the depth, so a product may
/// be cut into blocks of rows and columns in any way.
class Gemm {
 public:
  /// Generates the code on first need.
  static const Gemm& get(Dtype dtype, Target target);

  /// `c = addend + scale * a b`. No size is zero, and c has dense rows.
  void operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend = {}) const;

  /// The same for an `a` of one dense row and a `b` with dense columns, which then need no copy. It sums in another
  /// order.
  void dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const;

  /// Columns are best cut at multiples of this.
  int64_t panel_width() const { return int64_t{vectors_} * lanes_; }

 private:
  Gemm(Dtype dtype, Target target);

  const void* scale_of(const Addend& addend) const { return addend.scale != nullptr ? addend.scale : &one_; }
  void multiply_block(const Matrix& a, const Matrix& b, const Matrix& sums, const Matrix& c,
                      const Addend& addend) const;
  Matrix as_panel(const Matrix& b, int64_t rows_of_a, char* room) const;

  Dtype dtype_;
  int lanes_, vectors_;
  std::unique_ptr<const LinkedCode> transposition_, dot_products_;
  /// For each number of vectors from 1, and last the best one for a whole panel.
  std::vector<std::unique_ptr<const LinkedCode>> products_;
  alignas(double) std::array<char, sizeof(double)> one_{};
};

}  // namespace astern::kernels::cpu
