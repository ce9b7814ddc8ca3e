#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// `Backend::record`, as CUDA graphs. The kernels are `GpuKernel`s.
std::unique_ptr<const LaunchGraph> record(const Gpu& gpu, ArrayRef<BoundKernel> launches);

}  // namespace astern::kernels::cuda
