#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/generation.h"

namespace astern::kernels::cpu {

/// Runs a matrix routine with generated products, on several threads. How the work is shared changes no result.
void run_matrix_routine(const MatrixCall& call, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
