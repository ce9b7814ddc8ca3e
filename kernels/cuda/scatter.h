// Scatters, whose results are the same on every run. A nest lists the place and value of each write. Then the places
// are sorted stably, and one thread finishes each element of the target, in row-major order. Only a sum of very many
// terms is grouped otherwise, so that other threads can share it; see scatter_source.h.
//
// Where the offset stands still along the last loops, and they are one dense run of the target, the whole slice has one
// place in the list. So the gradient of an embedding sorts its tokens, and not their elements.
#pragma once

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

struct Writes {
  Dtype dtype;
  bool adds;
  int target;  // The access.
  int64_t slices;
  int64_t width;  // Of a slice.
};

struct Listing {
  Writes writes;
  LoopNest nest;  // It has no scatter, and three more accesses: a position, the places and the values.
};

/// The nest has a scatter, and points.
Listing list_writes(const LoopNest& nest);

/// `lister` runs the listing's nest.
std::unique_ptr<const GpuKernel> make_scatter_kernel(const Gpu& gpu, const Writes& writes,
                                                     std::unique_ptr<const GpuKernel> lister);

}  // namespace astern::kernels::cuda
