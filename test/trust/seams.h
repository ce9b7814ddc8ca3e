// Makes the library's own calls fail, through the linker.
#pragma once

#include <cstdint>

namespace astern::test {

enum class Seam : uint8_t { kAllocation, kCodeGeneration, kDiskWrite };

/// Lets that many calls through the seam, and then fails one.
void fail_after(Seam seam, int64_t calls);

/// Returns whether one has failed.
bool stop_failing();

}  // namespace astern::test
