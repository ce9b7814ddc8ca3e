// What a program asks before it chooses a device.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

#pragma GCC visibility push(default)
namespace astern::cuda {

/// How many GPUs there are, up to the last that can be used. The first call loads the NVIDIA driver. The count is 0 if
/// that, NVRTC or a GPU that NVRTC can compile for is missing; if the library was built without CUDA; or in a process
/// that was forked after the driver was loaded. Making a tensor on `kCUDA` then throws an error that says which.
DeviceIndex device_count();
/// Whether tensors can be made on `kCUDA`, which is the first GPU.
bool is_available();
/// Whether convolutions on a GPU can use cuDNN.
bool cudnn_is_available();

/// Waits for the library's work on a GPU, by default the first, to finish. Throws if there is no such GPU.
void synchronize(int64_t device_index = -1);

/// `memory::empty_cache()` for the GPUs alone. The library does so itself when it runs short, so this is only for the
/// sake of a GPU's other users.
void empty_cache();

}  // namespace astern::cuda
#pragma GCC visibility pop
