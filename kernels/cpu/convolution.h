#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/jit.h"

namespace astern::kernels::cpu {

/// Cuts the work into pieces by its shape alone, so that the number of threads changes no result.
void convolve(const Convolution& work, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
