// Batched matrix products, cut into tiles by their shape alone and shared among threads.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

void multiply(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
