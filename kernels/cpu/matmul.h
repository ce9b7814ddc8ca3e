// Batched matrix products, cut into tiles and shared among threads. The cut changes no result.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

void multiply(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
