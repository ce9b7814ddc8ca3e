// What a program asks before it chooses a device. No GPU is ever available.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern::cuda {

DeviceIndex device_count();
bool is_available();
bool cudnn_is_available();

/// Seed the generator of the current GPU, or of every GPU. With no GPU they do nothing.
void manual_seed(uint64_t seed);
void manual_seed_all(uint64_t seed);

/// Waits for a GPU's work to finish. Throws if there is no such GPU.
void synchronize(int64_t device_index = -1);

}  // namespace astern::cuda
