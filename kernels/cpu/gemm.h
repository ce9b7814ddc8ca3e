// One matrix product on one thread.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "astern/core/dtype.h"
#include "kernels/cpu/generation.h"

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
  // It has dense rows, and may be the result itself. If it is left as it is here, there is no addend.
  Matrix matrix = {};
  const void* scale = nullptr;  // The factor of the product, in the product's dtype. Null stands for 1.
};

/// Multiplies matrices with generated code, for any numeric dtype and any strides. The order in which an element is
/// summed depends only on the depth (the columns of a), so a product may be cut into blocks of rows and columns in any
/// way without changing its result.
class Gemm {
 public:
  /// Generates the code on first need.
  static const Gemm& get(Dtype dtype, Target target) { return *find(dtype, target, IfMissing::kCompile); }
  /// Whether `get` would have to compile nothing.
  static bool is_at_hand(Dtype dtype, Target target) { return find(dtype, target, IfMissing::kGiveNull) != nullptr; }

  /// `c = addend + scale * a b`. No size is zero, and c has dense rows.
  void operator()(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend = {}) const;

  /// Computes the same product for an `a` of one dense row and a `b` with dense columns, without copying `b`. It sums
  /// in a different order from `operator()`.
  void dot_products(const Matrix& a, const Matrix& b, const Matrix& c, const Addend& addend) const;

  /// Columns are best cut at multiples of this.
  int64_t panel_width() const { return int64_t{vectors_} * lanes_; }

 private:
  Gemm(Dtype dtype, Target target, IfMissing if_missing);
  static const Gemm* find(Dtype dtype, Target target, IfMissing if_missing);

  const void* scale_of(const Addend& addend) const { return addend.scale != nullptr ? addend.scale : &one_; }
  void multiply_block(const Matrix& a, const Matrix& b, const Matrix& sums, const Matrix& c,
                      const Addend& addend) const;
  Matrix as_panel(const Matrix& b, int64_t rows_of_a, char* room) const;

  Dtype dtype_;
  int lanes_, vectors_;
  std::unique_ptr<const LinkedCode> transposition_, dot_products_;
  /// The code for a ragged panel of 1, 2, ... vectors. The last entry is the fastest code for a whole panel.
  std::vector<std::unique_ptr<const LinkedCode>> products_;
  alignas(double) std::array<char, sizeof(double)> one_{};
};

}  // namespace astern::kernels::cpu
