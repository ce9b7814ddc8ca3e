// A resolved device as one word of a signature.
#pragma once

#include <cstdint>

#include "astern/core/device.h"

namespace astern {

/// From 0 to 128.
constexpr int64_t word_of(Device device) { return device.index() + 1; }
constexpr Device device_in(int64_t word) {
  return word == 0 ? kCPU : Device(kCUDA, static_cast<DeviceIndex>(word - 1));
}

}  // namespace astern
