// One convolution on one thread.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {

/// Some of a convolution's images, and some of its groups or channels. Each layout is a part of a contiguous one.
struct ConvolutionPiece : Convolution {
  std::array<void*, 3> data = {};  // By role: the storage from which each layout's offset counts.

  char* first(conv::Role role) const {
    return static_cast<char*>(data[role]) + layouts[role].offset * elementSize(dtype);
  }
};

/// For float32, through oneDNN in the layouts that it prefers. Does nothing, and returns false, if it has no fast way.
bool convolve_with_dnnl(const ConvolutionPiece& piece);

/// As matrix products with copies of the input's windows.
void convolve_by_products(const ConvolutionPiece& piece, const Gemm& gemm);

}  // namespace astern::kernels::cpu
