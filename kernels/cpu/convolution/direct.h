// A convolution as matrix products that find the windows through tables of offsets, and so copy none.
#pragma once

#include "kernels/cpu/convolution/blocks.h"

namespace astern::kernels::cpu {

/// Returns false if the result is the input's gradient, and a weight is not finite. Its products with the zeros beyond
/// the output's edges are then NaN, so all of the convolution must be computed again in another way.
bool convolve_directly(const BlockedConvolution& convolution);

}  // namespace astern::kernels::cpu
