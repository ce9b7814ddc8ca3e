// What sorts and scans share. A line is a sequence of elements that is sorted or scanned on its own. A block of threads
// brings a tile into shared memory: a stretch of one line, or of several. The block reads the tile along the lines or
// across them, whichever has the smaller stride, and each thread then takes a few neighbouring elements.
#pragma once

#include <array>
#include <cstdint>

#include "core/layout.h"

namespace astern::kernels::cuda {

inline constexpr int kTileBits = 11;
inline constexpr int64_t kTileSlots = int64_t{1} << kTileBits;

/// Where the elements of one buffer are. It must match the struct of the same name in `kLinesSource`.
struct Lines {
  /// `strides` has an entry for each of `batch`. Lines are numbered in row-major order.
  Lines(IntArrayRef batch, IntArrayRef strides, int64_t step);

  int64_t step;       // The stride along a line.
  int is_across = 0;  // Whether the next line is nearer than the next element.
  int rank = 0;
  // The batch's dimensions, innermost first, and merged where they can be.
  std::array<int64_t, kMostDimensions> sizes{}, strides{};
};

/// The least power of two that is not below `count`, as its exponent.
int bits_for(int64_t count);

/// CUDA C++ that defines `Lines`, `start_of`, `kTile`, `kItems`, `padded`, `place_of` and `least`.
extern const char kLinesSource[];

}  // namespace astern::kernels::cuda
