#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// Implements `Backend::record` with CUDA graphs. The kernels must be `GpuKernel`s.
std::unique_ptr<const LaunchGraph> record(const Gpu& gpu, ArrayRef<BoundKernel> launches);

}  // namespace astern::kernels::cuda
