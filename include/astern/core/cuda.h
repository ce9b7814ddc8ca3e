// Queries about GPUs, and control of their queued work and cached memory.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

#pragma GCC visibility push(default)
namespace astern::cuda {

/// How many GPUs there are, up to the last that can be used. The first call loads the NVIDIA driver. The count is 0 if
/// the driver, NVRTC or a GPU that NVRTC can compile for is missing; if the library was built without CUDA; or in a
/// process that was forked after the driver was loaded. Making a tensor on `kCUDA` then throws an error that gives the
/// reason.
DeviceIndex device_count();
/// Whether tensors can be made on `kCUDA`, which is the first GPU.
bool is_available();
/// Whether convolutions on a GPU can use cuDNN.
bool cudnn_is_available();

/// Waits for the library's work on a GPU, by default the first, to finish. Throws if there is no such GPU.
void synchronize(int64_t device_index = -1);

/// Does what `memory::empty_cache()` does, for the GPUs alone. The library empties these caches itself when it runs
/// short of memory, so a call is needed only to leave memory to a GPU's other users.
void empty_cache();

}  // namespace astern::cuda
#pragma GCC visibility pop
