#include "kernels/cuda/lines.h"

#include <bit>

#include "core/check.h"

namespace astern::kernels::cuda {

Lines::Lines(IntArrayRef batch, IntArrayRef batch_strides, int64_t step) : step(step) {
  ASTERN_ASSERT(batch.size() <= kMostDimensions);
  for (size_t d = batch.size(); d-- > 0;) {
    if (batch[d] == 1) continue;
    if (rank > 0 && batch_strides[d] == sizes[rank - 1] * strides[rank - 1]) {
      sizes[rank - 1] *= batch[d];
    } else {
      sizes[rank] = batch[d];
      strides[rank++] = batch_strides[d];
    }
  }
  is_across = rank > 0 && step > 1 && strides[0] < step;
}

int bits_for(int64_t count) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1))); }

static_assert(kTileBits == 11 && kMostDimensions == 64, "The source has these too");

const char kLinesSource[] = R"(
constexpr int kTileBits = 11, kTile = 1 << kTileBits;
constexpr int kItems = kTile / kThreads;  // For each thread.

// The gaps put the items of neighbouring threads in different banks.
constexpr int kPaddedTile = kTile + kTile / 32;
__device__ inline int padded(int slot) { return slot + (slot >> 5); }

__device__ inline i64 least(i64 a, i64 b) { return a < b ? a : b; }

struct Lines {
  i64 step;
  int is_across, rank;
  i64 sizes[64], strides[64];
};

__device__ inline i64 start_of(const Lines& lines, i64 line) {
  i64 start = 0;
  int d = 0;
#pragma unroll 1
  for (; d < lines.rank - 1; ++d) {
    const i64 rest = line / lines.sizes[d];
    start += (line - rest * lines.sizes[d]) * lines.strides[d];
    line = rest;
  }
  return start + line * lines.strides[d];
}

struct TileCoordinates {
  int line, step;  // Within the tile.
  int slot;
};

// The element of the tile that this thread moves to or from global memory as its `item`th.
__device__ inline TileCoordinates place_of(int item, int width_bits, bool is_across) {
  const int turn = item * kThreads + (int)threadIdx.x, line_bits = kTileBits - width_bits;
  const int line = is_across ? turn & ((1 << line_bits) - 1) : turn >> width_bits;
  const int step = is_across ? turn >> line_bits : turn & ((1 << width_bits) - 1);
  return {line, step, (line << width_bits) + step};
}
)";

}  // namespace astern::kernels::cuda
