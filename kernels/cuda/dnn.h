// cuDNN's convolutions, on arrays that are all contiguous. The layouts' strides are not looked at.
#pragma once

#include <array>
#include <vector>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda::dnn {

/// In bytes. Some of cuDNN's kernels load that many at once.
inline constexpr uintptr_t kAlignment = 16;

struct Algorithm {
  int number;  // In the enumeration for the result's role.
  int64_t workspace_bytes;
};

/// Those that are deterministic, use no transform and need no undue workspace, with the one first that cuDNN's
/// heuristics like best. None if cuDNN cannot express the work. Throws an `Error` if it can, but is missing or broken.
std::vector<Algorithm> find_algorithms(const Gpu& gpu, const Convolution& work);

/// Does now what is slow, and what a capture might not allow.
void start(const Gpu& gpu);

/// `data` is by role. False if cuDNN turns out not to support it.
bool convolve(Queue& queue, const Convolution& work, const Algorithm& algorithm, const std::array<void*, 3>& data);

}  // namespace astern::kernels::cuda::dnn
