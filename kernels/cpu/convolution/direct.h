// A convolution as matrix products that find the windows through tables of offsets, and so copy none.
#pragma once

#include "kernels/cpu/convolution/blocks.h"

namespace astern::kernels::cpu {

void convolve_directly(const BlockedConvolution& convolution);

}  // namespace astern::kernels::cpu
