#include "kernels/cuda/shares.h"

#include <algorithm>
#include <bit>

#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kPacksInLine = 8;                // Of the cache.
constexpr int64_t kEnoughBlocks = 1024;            // About as many as a large GPU holds at once.
constexpr int64_t kMostBlocks = int64_t{1} << 20;  // So that a step of the whole grid cannot overflow 32 bits.

bool leaves_gpu_idle(const Shares& shares, int64_t team) { return shares.rows < kEnoughBlocks * kBlockThreads / team; }

/// Neighbours share a row. Each should have a few packs to set against the shuffles, and more against a barrier.
int64_t team_along_rows(const Shares& shares) {
  int64_t team = 1;
  while (team < kBlockThreads && team < shares.points) {
    const bool has_much = shares.points > team * (team < kWarp ? 4 : 8);
    if (team >= kPacksInLine && !has_much && !leaves_gpu_idle(shares, 4 * team)) break;
    team *= 2;
  }
  return team;
}

/// Neighbours take different rows, and enough of them must remain to read whole lines.
int64_t team_along_columns(const Shares& shares) {
  const auto neighbours = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(shares.rows, kPacksInLine)));
  int64_t team = 1;
  while (team * neighbours < kBlockThreads && shares.points > 4 * team && leaves_gpu_idle(shares, team)) team *= 2;
  return team;
}

/// Pieces cost a launch, in which each team also reads all the partial results of its row.
int64_t count_pieces(const Shares& shares, int64_t team) {
  const int64_t steps = shares.points / team;
  if (shares.blocks > kEnoughBlocks / 4 || steps <= 16) return 1;
  return std::min({steps / 4, kEnoughBlocks / shares.blocks, 8 * team});
}

}  // namespace

Shares share_out(const Arrangement& arrangement, bool has_passes) {
  const Structure& structure = arrangement.structure;
  Shares shares;
  for (int loop = 0; loop < structure.num_loops; ++loop) {
    const int64_t count = divide_up(arrangement.extents[loop], loop == structure.vector_loop ? structure.lanes : 1);
    (loop < structure.num_kept ? shares.rows : shares.points) *= count;
  }
  const int64_t team = !has_passes                      ? 1
                       : structure.packs_reduced_loop() ? team_along_rows(shares)
                                                        : team_along_columns(shares);
  shares.team_bits = std::countr_zero<uint64_t>(team);
  shares.blocks = std::min(divide_up(shares.rows, kBlockThreads / team), kMostBlocks);
  if (has_passes) shares.pieces = count_pieces(shares, team);
  return shares;
}

}  // namespace astern::kernels::cuda
