// Work that goes through whole lines of elements in order. Threads share the lines, and never split one.
#pragma once

#include "kernels/backend.h"

namespace astern::kernels::cpu {

void sort_lines(const Sort& sort, ArrayRef<Buffer> buffers);
void scan_lines(const Scan& scan, ArrayRef<Buffer> buffers);

}  // namespace astern::kernels::cpu
