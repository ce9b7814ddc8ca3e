// The work that is no loop nest.
#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Matmul& matmul);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Convolution& convolution);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Sort& sort);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Scan& scan);

}  // namespace astern::kernels::cuda
