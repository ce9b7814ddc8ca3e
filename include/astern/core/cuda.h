// What a program asks before it chooses a device.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern::cuda {

/// The first call loads the NVIDIA driver. The count is 0 if that, NVRTC or a GPU is missing, or if the library was
/// built without CUDA; making a tensor on `kCUDA` then throws an error that says which.
DeviceIndex device_count();
bool is_available();
/// Whether convolutions on a GPU can use cuDNN.
bool cudnn_is_available();

/// Waits for the library's work on a GPU, by default the first, to finish. Throws if there is no such GPU.
void synchronize(int64_t device_index = -1);

}  // namespace astern::cuda
