#include "kernels/cuda/launch_shape.h"

#include <algorithm>
#include <bit>

#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kPacksInLine = 8;                // The packs in one cache line.
constexpr int64_t kEnoughBlocks = 1024;            // About as many as a large GPU holds at once.
constexpr int64_t kMostBlocks = int64_t{1} << 20;  // So that a step of the whole grid cannot overflow 32 bits.

bool leaves_gpu_idle(const LaunchShape& shape, int64_t team) {
  return shape.rows < kEnoughBlocks * kBlockThreads / team;
}

/// The size of a team when neighbouring threads share a row. Each thread should have a few packs, to repay the shuffles
/// that combine their results, and more if the team is larger than a warp and so needs a barrier.
int64_t team_along_rows(const LaunchShape& shape) {
  int64_t team = 1;
  while (team < kBlockThreads && team < shape.points) {
    const bool has_much = shape.points > team * (team < kWarp ? 4 : 8);
    if (team >= kPacksInLine && !has_much && !leaves_gpu_idle(shape, 4 * team)) break;
    team *= 2;
  }
  return team;
}

/// The size of a team when neighbouring threads take different rows. A block must keep enough rows to read whole cache
/// lines.
int64_t team_along_columns(const LaunchShape& shape) {
  const auto neighbours = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(shape.rows, kPacksInLine)));
  int64_t team = 1;
  while (team * neighbours < kBlockThreads && shape.points > 4 * team && leaves_gpu_idle(shape, team)) team *= 2;
  return team;
}

/// How many pieces each row is cut into. Cutting costs another launch, in which each team also reads all the partial
/// results of its row.
int64_t count_pieces(const LaunchShape& shape, int64_t team) {
  const int64_t steps = shape.points / team;
  if (shape.blocks > kEnoughBlocks / 4 || steps <= 16) return 1;
  return std::min({steps / 4, kEnoughBlocks / shape.blocks, 8 * team});
}

}  // namespace

LaunchShape choose_launch_shape(const Arrangement& arrangement, bool has_passes) {
  const Structure& structure = arrangement.structure;
  LaunchShape shape;
  for (int loop = 0; loop < structure.num_loops; ++loop) {
    const int64_t count = divide_up(arrangement.extents[loop], loop == structure.vector_loop ? structure.lanes : 1);
    (loop < structure.num_kept ? shape.rows : shape.points) *= count;
  }
  const int64_t team = !has_passes                      ? 1
                       : structure.packs_reduced_loop() ? team_along_rows(shape)
                                                        : team_along_columns(shape);
  shape.team_bits = std::countr_zero<uint64_t>(team);
  shape.blocks = std::min(divide_up(shape.rows, kBlockThreads / team), kMostBlocks);
  if (has_passes) shape.pieces = count_pieces(shape, team);
  return shape;
}

}  // namespace astern::kernels::cuda
