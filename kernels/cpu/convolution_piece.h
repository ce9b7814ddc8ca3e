// One convolution on one thread.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {

/// Some of a convolution's images, and some of its groups or channels. Each layout is a part of a contiguous one.
struct ConvolutionPiece : Convolution {
  std::array<void*, 3> data = {};  // For each role, the address from which its layout's offset counts.

  char* first(conv::Role role) const {
    return static_cast<char*>(data[role]) + layouts[role].offset * elementSize(dtype);
  }
};

/// Computes a float32 piece with oneDNN, in the layouts that oneDNN prefers. Does nothing, and returns false, if oneDNN
/// has no fast implementation for it.
bool convolve_with_dnnl(const ConvolutionPiece& piece);

/// Computes a piece as matrix products with copies of the input's windows (im2col).
void convolve_by_products(const ConvolutionPiece& piece, const Gemm& gemm);

}  // namespace astern::kernels::cpu
