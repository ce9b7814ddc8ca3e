// The two ways to compute a convolution.
#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// Makes the library's own kernel, which takes every dtype, size and layout, and adds up each sum directly, in 64 bits.
std::unique_ptr<const GpuKernel> make_plain_kernel(const Gpu& gpu, const Convolution& work);

/// Returns null if cuDNN has no deterministic algorithm for the work, or the library was built without cuDNN.
std::unique_ptr<const GpuKernel> make_dnn_kernel(const Gpu& gpu, const Convolution& work);

}  // namespace astern::kernels::cuda
