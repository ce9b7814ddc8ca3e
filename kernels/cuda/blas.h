// cuBLAS, in row-major terms.
#pragma once

#include <optional>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// The layout of a matrix as cuBLAS takes it: by rows or by columns, with a leading dimension.
struct LeadingDimension {
  /// Returns nothing unless the rows or the columns are dense, and do not overlap.
  static std::optional<LeadingDimension> of(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

  bool is_by_columns;
  int64_t stride;  // From one row to the next, or one column.
};

/// `count` products of [m, k] by [k, n], whose result is contiguous. No size is 0.
struct Gemm {
  struct Operand {
    LeadingDimension leading;
    int64_t batch_stride;
  };

  Dtype dtype;  // Floating.
  int64_t count, m, n, k;
  Operand a, b;
};

/// Makes this thread's handle in advance, since that is slow, and might not be allowed during a graph capture. Throws
/// an `Error` if cuBLAS is missing.
void start_blas(const Gpu& gpu);

/// This thread's cuBLAS handle, set to a queue's stream. A thread may use only one `Blas` at a time.
class Blas {
 public:
  explicit Blas(Queue& queue);

  /// `c = alpha * a * b + beta * c`. A term whose factor is 0 is not read, so its NaNs are lost. Unless `beta` is 0 a
  /// failed call cannot always be repeated, so call `empty_cache_if_low` (core/cuda/low_memory.h) before the first
  /// product of each shape.
  void multiply(const Gemm& gemm, double alpha, const void* a, const void* b, double beta, void* c) const;

 private:
  void* handle_;
};

}  // namespace astern::kernels::cuda
