// Brings a product into the one form that cuBLAS has: each operand a row of matrices, at equal distances.
#pragma once

#include "kernels/cuda/blas.h"

namespace astern::kernels::cuda {

/// From its first buffer to its second, which it fills.
struct Copy {
  LoopNest nest;
  int64_t size;
};

struct MatmulPlan {
  Gemm gemm;
  std::array<std::optional<Copy>, 2> copies;  // If an operand has one, `gemm` is about what that makes.
};

/// `matmul` is floating, and has no size of 0. Its addend plays no part.
MatmulPlan plan_matmul(const Matmul& matmul);

}  // namespace astern::kernels::cuda
