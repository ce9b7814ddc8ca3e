#pragma once

#include <array>

#include "kernels/backend.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// The address of each of a convolution's arrays, by role.
using ConvolutionData = std::array<char*, 3>;

/// Chooses a method by the shapes and layouts alone, so the number of threads changes no result.
void convolve(const Convolution& work, ArrayRef<Buffer> buffers, Target target);

}  // namespace astern::kernels::cpu
