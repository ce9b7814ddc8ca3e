// Winograd's F(2x2, 3x3), which takes 16 multiplications for a tile of 2 by 2 pixels, where the definition takes 36:
//
//   tile = A' [(G weight G') * (B' window B)] A
//
// Summed over the channels, each of the 16 is a matrix product. The weight's gradient is the same with the roles of A
// and G exchanged. Larger tiles would save more, but lose digits, and let a pixel depend on others outside its window.
#pragma once

#include "kernels/cpu/convolution/blocks.h"

namespace astern::kernels::cpu {

bool suits_winograd(const BlockedConvolution& convolution);

/// Returns false if a result is not finite. The transforms turn infinities into NaN, so all of the convolution must
/// then be computed again in another way.
bool convolve_by_winograd(const BlockedConvolution& convolution);

void obtain_winograd_code(Target target);

}  // namespace astern::kernels::cpu
