// A stable merge sort. One launch sorts tiles, which is all that short lines need, and each later one halves the number
// of sorted runs in a line. A run keeps no more than the `count` elements that can still matter.
#include <algorithm>
#include <array>
#include <utility>

#include "core/check.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/lines.h"
#include "kernels/cuda/sort_source.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

using namespace sort_source;

// By dtype.
const char* keys_for(Dtype dtype) {
  if (isFloatingType(dtype)) return dtype == kFloat32 ? kFloatKeys : kDoubleKeys;
  return dtype == kBool ? kBoolKeys : dtype == kInt64 ? kWideIntegerKeys : kNarrowIntegerKeys;
}

// These three structs must match `Runs` and the two `Arguments` in sort_source.h.

struct Runs {
  void* keys;  // Null in the result.
  void* positions;
  int64_t covered;   // The elements that a run is made from. The last of a line may have fewer.
  int64_t kept;      // How many of them it holds, and so the distance to the next run.
  int64_t per_line;  // What all the runs of a line hold.
};

struct TileArguments {
  const void* elements;
  Runs to;
  int64_t num_lines, length, tiles_across;
  int width_bits, descending;
  Lines lines;
};

struct MergeArguments {
  Runs from, to;
  int64_t length, tiles_per_run, tiles_per_line;
};

class SortKernel final : public GpuKernel {
 public:
  SortKernel(const Gpu& gpu, const Sort& sort)
      : GpuKernel(gpu), sort_(sort), num_lines_(checked_numel(sort.batch, "sort")) {
    ASTERN_ASSERT(sort.count <= sort.length && sort.strides.size() == sort.batch.size() + 1);
    if (num_lines_ == 0 || sort.count == 0) return;
    const char* keys = keys_for(sort.dtype);
    sort_tiles_ = find_fixed_function(gpu, "a sort", sort.dtype, {kLinesSource, keys, kMerging, kSortTiles});
    if (sort.length <= kTileSlots) return;
    // The merge sees only keys, so dtypes whose keys have the same width share its code.
    merge_runs_ = key_bytes() == 8
                      ? find_fixed_function(gpu, "a merge", kInt64, {kLinesSource, kWideKey, kMerging, kMergeRuns})
                      : find_fixed_function(gpu, "a merge", kInt32, {kLinesSource, kNarrowKey, kMerging, kMergeRuns});
  }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == 2);
    if (sort_tiles_ == nullptr) return;
    const int width_bits = std::min(bits_for(sort_.length), kTileBits);
    Runs spare{};
    Runs runs = next_runs(queue, int64_t{1} << width_bits, spare, buffers[1]);
    sort_tiles(queue, buffers[0], runs, width_bits);
    while (runs.covered < sort_.length) {
      const Runs merged = next_runs(queue, 2 * runs.covered, spare, buffers[1]);
      merge(queue, runs, merged);
      spare = std::exchange(runs, merged);
    }
  }

 private:
  int64_t key_bytes() const { return elementSize(sort_.dtype) == 8 ? 8 : 4; }

  // Longer runs never need more room than shorter ones, so two pieces of memory can take turns.
  Runs next_runs(Queue& queue, int64_t covered, const Runs& spare, const Buffer& result) const {
    if (covered >= sort_.length) return {nullptr, result.data, covered, sort_.count, sort_.count};
    const int64_t kept = std::min(covered, sort_.count);
    const int64_t per_line = sort_.length / covered * kept + std::min(sort_.length % covered, kept);
    if (spare.keys != nullptr) return {spare.keys, spare.positions, covered, kept, per_line};
    const int64_t size = num_lines_ * per_line;
    return {queue.scratch(size * key_bytes()), queue.scratch(size * int64_t{sizeof(int64_t)}), covered, kept, per_line};
  }

  void sort_tiles(Queue& queue, const Buffer& elements, const Runs& to, int width_bits) const {
    const int64_t across = divide_up(num_lines_, kTileSlots >> width_bits);
    const Lines lines(sort_.batch, sort_.strides, sort_.strides.back());
    const TileArguments arguments{elements.data, to,         num_lines_,       sort_.length,
                                  across,        width_bits, sort_.descending, lines};
    launch_blocks(queue, sort_tiles_, across * divide_up(sort_.length, to.covered), &arguments);
  }

  void merge(Queue& queue, const Runs& from, const Runs& to) const {
    const int64_t per_run = divide_up(to.kept, kTileSlots);
    const int64_t per_line = to.per_line / to.kept * per_run + divide_up(to.per_line % to.kept, kTileSlots);
    const MergeArguments arguments{from, to, sort_.length, per_run, per_line};
    launch_blocks(queue, merge_runs_, num_lines_ * per_line, &arguments);
  }

  Sort sort_;
  int64_t num_lines_;
  std::shared_ptr<const Function> sort_tiles_, merge_runs_;  // Null if not needed.
};

}  // namespace

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Sort& sort) {
  return std::make_unique<SortKernel>(gpu, sort);
}

}  // namespace astern::kernels::cuda
