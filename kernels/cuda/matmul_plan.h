// Brings a product into the one form that cuBLAS has: each operand a sequence of matrices with a single batch stride.
#pragma once

#include "kernels/cuda/blas.h"

namespace astern::kernels::cuda {

/// A nest that copies an operand, its first buffer, to a dense second buffer of `size` elements.
struct OperandCopy {
  LoopNest nest;
  int64_t size;
};

struct MatmulPlan {
  Gemm gemm;
  // If an operand has a copy here, `gemm` describes that copy in place of the operand.
  std::array<std::optional<OperandCopy>, 2> copies;
};

/// `matmul` must be floating, and have no size of 0. Its addend is ignored.
MatmulPlan plan_matmul(const Matmul& matmul);

}  // namespace astern::kernels::cuda
