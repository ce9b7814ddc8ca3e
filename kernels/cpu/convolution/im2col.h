// Convolution by im2col. The windows of one image and group are copied to a matrix with a row for each input channel
// and tap of the kernel, and a column for each output point. Each of the three forms is then one matrix product, with
// that matrix as an operand or as the result. So vectors run along the image, and need no channels to fill them.
#pragma once

#include "kernels/cpu/convolution/convolution.h"

namespace astern::kernels::cpu {

/// All three layouts must be contiguous.
void convolve_by_im2col(const Convolution& work, const ConvolutionData& data, Target target);

}  // namespace astern::kernels::cpu
