// What a program asks before it chooses a device.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

#pragma GCC visibility push(default)
namespace astern::cuda {

/// The first call loads the NVIDIA driver. The count is 0 if that, NVRTC or a GPU is missing, or if the library was
/// built without CUDA; making a tensor on `kCUDA` then throws an error that says which.
DeviceIndex device_count();
/// Whether that count is above 0.
bool is_available();
/// Whether convolutions on a GPU can use cuDNN.
bool cudnn_is_available();

/// Waits for the library's work on a GPU, by default the first, to finish. Throws if there is no such GPU.
void synchronize(int64_t device_index = -1);

/// Gives back to the driver the memory that no tensor is using, on every GPU, after waiting for their work. The library
/// does so itself when it runs short, so this is only for the sake of other users of the GPU.
void empty_cache();

}  // namespace astern::cuda
#pragma GCC visibility pop
