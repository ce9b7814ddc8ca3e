// cuDNN's convolutions, on arrays that are all contiguous. The layouts' strides are not looked at.
#pragma once

#include <array>
#include <vector>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda::dnn {

/// The alignment, in bytes, that arrays must have. Some of cuDNN's kernels load that many at once.
inline constexpr uintptr_t kAlignment = 16;

struct Algorithm {
  int number;  // A value of cuDNN's enumeration of algorithms for this form of convolution.
  int64_t workspace_bytes;
};

/// Returns the algorithms that are deterministic, use no FFT or Winograd transform, and need no undue workspace, in the
/// order that cuDNN's heuristics prefer. The list is empty if cuDNN cannot express the work. Throws an `Error` if it
/// could, but is missing or broken.
std::vector<Algorithm> find_algorithms(const Gpu& gpu, const Convolution& work);

/// Makes this thread's handle in advance, since that is slow, and might not be allowed during a graph capture.
void start(const Gpu& gpu);

/// Queues the convolution. `data` is indexed by role. Returns false if cuDNN turns out not to support the algorithm for
/// it.
bool convolve(Queue& queue, const Convolution& work, const Algorithm& algorithm, const std::array<void*, 3>& data);

}  // namespace astern::kernels::cuda::dnn
