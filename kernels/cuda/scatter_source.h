// The kernels that take a list of writes to their target. None depends on the nest that made the list.
//
// The target is cut into cells as wide as a slice. An offset can be anything, so a slice may straddle two cells, and
// has an entry for each. A slice of one element has one entry, whose cell is its place.
//
// The sorted entries are cut into chunks. A chunk that lies wholly within the run of one cell is summed on its own,
// beside the others, and the thread that finishes the cell adds that sum in place of its terms.
#pragma once

#include "core/primitive.h"
#include "kernels/cuda/function.h"

namespace astern::kernels::cuda {

inline constexpr int64_t kChunkEntries = 512;

struct ScatterArguments {
  void* target;
  void* values;
  void* places;                // The int64 start of each slice.
  void* cells = nullptr;       // The int64 cell of each entry.
  void* order = nullptr;       // The entries, sorted stably by cell.
  void* chunk_sums = nullptr;  // For each whole chunk, a row as wide as a slice.
  int64_t size;                // The target's size. After a fault, places may lie outside it.
  int64_t slices, width;
};

/// The kernels of a scatter. Within a block, x goes across a slice and y down the slices or the entries. In the grid of
/// blocks it is the reverse.
enum class ScatterPhase : uint8_t {
  kFindCells,
  kAssignRuns,
  kSumChunks,
  kAddRuns,        // Comes after `kSumChunks`.
  kAddAtomically,  // For int32 and int64, whose sums are the same in any order. It needs no cells.
};

/// `reducer` takes the place of the sum in `kSumChunks` and `kAddRuns`.
Recipe scatter_recipe(ScatterPhase phase, Dtype dtype = kInt64, bool is_sliced = true, Reducer reducer = Reducer::kSum);

}  // namespace astern::kernels::cuda
