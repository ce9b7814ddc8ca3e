// Scatters, whose results are the same on every run. First a nest lists the place (the offset in the target) and the
// value of each write. Then the places are sorted stably, and one thread applies all the writes to each element of the
// target, in row-major order. Only a sum of very many terms is grouped otherwise, so that other threads can share it;
// see scatter_source.h.
//
// If the scatter's index does not change along the last loops, and those are one dense run of the target, the run is a
// slice, and has one place in the list. So the gradient of an embedding sorts its tokens, and not their elements.
#pragma once

#include <optional>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

struct ScatterWrites {
  Dtype dtype;
  std::optional<Reducer> reducer;  // Empty if the writes assign.
  int target;                      // The number of the access that is written.
  int64_t slices;
  int64_t width;  // The elements in a slice.
};

struct WriteList {
  ScatterWrites writes;
  // Lists the writes. It has no scatter, and three more accesses: a position, the places and the values.
  LoopNest nest;
};

/// `nest` must have a scatter, and points.
WriteList list_writes(const LoopNest& nest);

/// `lister` is the kernel of `WriteList::nest`.
std::unique_ptr<const GpuKernel> make_scatter_kernel(const Gpu& gpu, const ScatterWrites& writes,
                                                     std::unique_ptr<const GpuKernel> lister);

}  // namespace astern::kernels::cuda
