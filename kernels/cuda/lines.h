// What sorts and scans share. A block of threads brings a tile into shared memory: a stretch of one line, or of
// several. It reads that in whichever order is nearer to that of memory, and each thread then takes a few neighbours.
#pragma once

#include <array>
#include <cstdint>

#include "core/layout.h"

namespace astern::kernels::cuda {

inline constexpr int kTileBits = 11;
inline constexpr int64_t kTileSlots = int64_t{1} << kTileBits;

/// Where the elements of one buffer are. The kernels have the same struct.
struct Lines {
  /// `strides` has an entry for each of `batch`. Lines are numbered in row-major order.
  Lines(IntArrayRef batch, IntArrayRef strides, int64_t step);

  int64_t step;       // Along a line.
  int is_across = 0;  // Whether the next line is nearer than the next element.
  int rank = 0;
  std::array<int64_t, kMostDimensions> sizes{}, strides{};  // Innermost first, and merged where they can be.
};

/// The least power of two that is not below `count`, as its exponent.
int bits_for(int64_t count);

/// `Lines`, `start_of`, `kTile`, `kItems`, `padded`, `place_of` and `least`.
extern const char kLinesSource[];

}  // namespace astern::kernels::cuda
