// Batched matrix products, cut into tiles and shared among threads. The cut changes no result.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// `result` is the dtype of `c`: that of the operands or, if there is no addend, its wide one.
void multiply(const Matmul& matmul, Dtype result, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
