// All that the code of a nest is told at a launch. The declaration in its source, and the bytes, are both made here.
#pragma once

#include <string>

#include "kernels/cuda/queue.h"
#include "kernels/cuda/shares.h"

namespace astern::kernels::cuda {

using Words = SmallVector<uint64_t, 64>;

/// Declares `Task`.
std::string task_source(const Structure& structure);
size_t task_words(const Structure& structure);

struct Task {
  const Arrangement& arrangement;
  const Shares& shares;
  ArrayRef<Buffer> buffers;
  void* partials = nullptr;
  Fault* fault = nullptr;
  int64_t first_block = 0;     // In a table.
  const void* home = nullptr;  // Where the words will lie on the GPU. It is needed only if `needs_home`.
};

/// Whether an element on the host goes to a load that the code takes to move, which it may if there is one point.
bool needs_home(const Structure& structure, ArrayRef<Buffer> buffers);

/// Reads the elements that are on the host.
void append_task(const Task& task, Words& words);

}  // namespace astern::kernels::cuda
