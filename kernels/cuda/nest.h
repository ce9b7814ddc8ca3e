// Loop nests as generated CUDA C++.
#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// Returns a kernel for each nest. New code is compiled in parallel.
std::vector<std::unique_ptr<const GpuKernel>> make_kernels(const Gpu& gpu, ArrayRef<const LoopNest*> nests);
std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const LoopNest& nest);

/// Implements `Backend::run_each`, with one launch for all the rows.
void run_each(const Gpu& gpu, const LoopNest& nest, IntArrayRef lengths, ArrayRef<Buffer> table);

}  // namespace astern::kernels::cuda
