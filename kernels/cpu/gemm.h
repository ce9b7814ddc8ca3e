// One matrix product on one thread.
#pragma once

#include <cstdint>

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
  /// Whether each row is contiguous, and apart from the next.
  bool has_dense_rows() const { return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns); }
  bool suits_blas() const { return has_dense_rows() || transposed().has_dense_rows(); }
};

// In both of these, c = a b. No size is zero, and c has dense rows.

/// For float32, through oneDNN. The operands must suit BLAS.
void sgemm(const Matrix& a, const Matrix& b, const Matrix& c);

/// Generated code, for any numeric dtype and any strides. Each element is summed in order.
class TiledGemm {
 public:
  /// Generates the code on first need.
  static const TiledGemm& get(Dtype dtype, Target target);

  void operator()(const Matrix& a, const Matrix& b, const Matrix& c) const;

 private:
  TiledGemm(Dtype dtype, Target target);

  Dtype dtype_;
  int lanes_;
  std::unique_ptr<const LinkedCode> code_;
};

}  // namespace astern::kernels::cpu
