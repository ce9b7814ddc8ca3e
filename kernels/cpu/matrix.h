#pragma once

#include <cstdint>

#include "astern/core/dtype.h"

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

/// Two places, each in elements from some start. Generated code walks tables of these.
struct OffsetPair {
  int64_t first, second;
};

}  // namespace astern::kernels::cpu
