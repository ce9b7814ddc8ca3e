// Work that goes through whole lines of elements in order. Threads share the lines. Only a sort may split one.
#pragma once

#include <algorithm>

#include "kernels/backend.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {

void sort_lines(const Sort& sort, ArrayRef<Buffer> buffers);
void scan_lines(const Scan& scan, ArrayRef<Buffer> buffers);

/// Calls `work(first, end)` on runs of at most `each` lines.
inline void share_lines(int64_t lines, int64_t each, FunctionRef<void(int64_t, int64_t)> work) {
  parallel_for(divide_up(lines, each), usable_threads(),
               [&](int64_t task) { work(task * each, std::min(lines, (task + 1) * each)); });
}

/// The offset of a line's first element. `line` counts through `batch` in row-major order.
inline int64_t start_of(int64_t line, const Dims& batch, const Dims& strides) {
  int64_t offset = 0;
  for (size_t d = batch.size(); line > 0 && d-- > 0; line /= batch[d]) offset += line % batch[d] * strides[d];
  return offset;
}

}  // namespace astern::kernels::cpu
