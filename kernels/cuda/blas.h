// cuBLAS, in row-major terms.
#pragma once

#include <optional>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// How cuBLAS finds the elements of a matrix.
struct Leading {
  /// None unless the rows or the columns are dense, and do not overlap.
  static std::optional<Leading> of(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

  bool is_by_columns;
  int64_t stride;  // From one row to the next, or one column.
};

/// `count` products of [m, k] by [k, n], whose result is contiguous. No size is 0.
struct Gemm {
  struct Operand {
    Leading leading;
    int64_t batch_stride;
  };

  Dtype dtype;  // Floating.
  int64_t count, m, n, k;
  Operand a, b;
};

/// Does now what is slow, and what a capture might not allow. Throws an `Error` if cuBLAS is missing.
void start_blas(const Gpu& gpu);

/// This thread's handle, set to a queue's stream. One at a time may be in use.
class Blas {
 public:
  explicit Blas(Queue& queue);

  /// `c = alpha * a * b + beta * c`. A term whose factor is 0 is not read, so its NaNs are lost. Unless
  /// `beta` is 0 a failed call cannot always be repeated, so the first of each shape needs `memory::make_room`.
  void multiply(const Gemm& gemm, double alpha, const void* a, const void* b, double beta, void* c) const;

 private:
  void* handle_;
};

}  // namespace astern::kernels::cuda
