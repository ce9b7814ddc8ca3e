// A resolved device or a Scalar as one word of a signature.
#pragma once

#include <bit>
#include <cstdint>

#include "astern/core/device.h"
#include "astern/core/scalar.h"

namespace astern {

/// The result is from 0, for the CPU, to 128.
constexpr int64_t word_of(Device device) { return device.index() + 1; }
constexpr Device device_in(int64_t word) {
  return word == 0 ? kCPU : Device(kCUDA, static_cast<DeviceIndex>(word - 1));
}

/// A Scalar's value as it lies in memory.
inline int64_t bits_of(const Scalar& value) {
  return value.isFloatingPoint() ? std::bit_cast<int64_t>(value.toDouble()) : value.toLong();
}

}  // namespace astern
