// The launch limits of compute capabilities 8.0 and 9.0.
#pragma once

#include <cstdint>

namespace emulator {

struct Dim3 {
  unsigned x, y, z;

  uint64_t volume() const { return uint64_t{x} * y * z; }
  bool fits(const Dim3& limit) const { return x <= limit.x && y <= limit.y && z <= limit.z; }

  /// The coordinates of a linear index, with x the fastest.
  Dim3 at(uint64_t index) const {
    return {static_cast<unsigned>(index % x), static_cast<unsigned>(index / x % y),
            static_cast<unsigned>(index / x / y)};
  }
};

constexpr int kWarpSize = 32;
constexpr int kMostThreads = 1024;
constexpr int kMostSharedBytes = 48 * 1024;
constexpr int kMostParameterBytes = 32'764;
constexpr Dim3 kLargestBlock = {1024, 1024, 64};
constexpr Dim3 kLargestGrid = {2'147'483'647, 65'535, 65'535};

}  // namespace emulator
