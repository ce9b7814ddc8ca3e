// The work that is no loop nest.
#pragma once

#include "core/check.h"
#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Matmul& matmul);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Convolution& convolution);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Sort& sort);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Scan& scan);

/// On a GPU, attention is composed from other primitives.
inline std::unique_ptr<const GpuKernel> make_kernel(const Gpu& /*gpu*/, const Attention& /*work*/) {
  throw InternalError("attention has no kernel on a GPU");
}

/// Its operands are moved to the host.
inline std::unique_ptr<const GpuKernel> make_kernel(const Gpu& /*gpu*/, const MatrixCall& /*work*/) {
  throw InternalError("matrix routines have no kernel on a GPU");
}

}  // namespace astern::kernels::cuda
