// The CUDA C++ of a loop nest.
//
// If its rows are cut into pieces (see launch_shape.h), the same code is launched once for each stage. Stage `i`
// combines the partial results that earlier passes left for each piece, runs pass `i`, and leaves its own partial
// results. One more stage writes the rows' values.
#pragma once

#include "kernels/cuda/arrangement.h"
#include "kernels/cuda/function.h"

namespace astern::kernels::cuda {

/// The stage of a launch that does everything.
inline constexpr int64_t kAllStages = -1;

struct Stages {
  int num_passes = 0;  // The passes in which teams walk the reduced loops.
  bool writes_rows = false;
  int64_t partial_words = 0;  // The words of partial results for each piece of a row.

  int count() const { return num_passes + (writes_rows ? 1 : 0); }
};
Stages stages_of(ArrayRef<Instruction> body, const Structure& structure);

/// How a kernel receives its tasks. Its arguments are 64-bit words: first the stage, and then what is described here.
enum class EntryPoint : uint8_t {
  kOneTask,  // One task. The grid has the task's blocks along x, and its pieces along y.
  // The number of tasks, the address of their table, and room for `inline_tasks` of them, which are used if that
  // address is null. A task has `blocks * pieces` blocks of the grid, from its `first_block` on.
  kTable,
};
/// How many tasks of a table fit in the kernel's own arguments.
size_t inline_tasks(const Structure& structure);

/// The recipe refers to `nest` and `structure`, which must outlive it.
Recipe nest_recipe(const LoopNest& nest, const Structure& structure, EntryPoint entry);

}  // namespace astern::kernels::cuda
