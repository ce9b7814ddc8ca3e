// The CUDA C++ of a loop nest.
//
// If its rows are in pieces, the same code is launched once for each stage. Stage `i` reads what the passes before pass
// `i` left of each piece, runs that pass, and leaves its own partial results. One more stage writes the rows' values.
#pragma once

#include "kernels/cuda/arrangement.h"
#include "kernels/cuda/function.h"

namespace astern::kernels::cuda {

/// The stage of a launch that does everything.
inline constexpr int64_t kAllStages = -1;

struct Stages {
  int num_passes = 0;  // That teams walk.
  bool writes_rows = false;
  int64_t partial_words = 0;  // For each piece of a row.

  int count() const { return num_passes + (writes_rows ? 1 : 0); }
};
Stages stages_of(ArrayRef<Instruction> body, const Structure& structure);

/// What follows the stage in a kernel's arguments, which are words.
enum class Entry : uint8_t {
  kOneTask,  // The task. The grid is its blocks by its pieces.
  kTable,    // The number of tasks, their address, and room for `inline_tasks`, which serve if that is null. Each has
             // its blocks times its pieces, from its first block on.
};
size_t inline_tasks(const Structure& structure);

/// It refers to `nest` and `structure`.
Recipe nest_recipe(const LoopNest& nest, const Structure& structure, Entry entry);

}  // namespace astern::kernels::cuda
