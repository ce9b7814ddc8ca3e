#pragma once

#include <cstdint>
#include <vector>

namespace astern::compiler {

/// A buffer that is in use from the launch `first` to the launch `last`.
struct LiveRange {
  int64_t bytes, first, last;
  int64_t offset = 0;
};

/// Gives each range an aligned offset in one block, so that ranges that are live at the same time do not overlap, and
/// returns the block's size. The ranges must be in the order of their first launches.
int64_t lay_out_arena(std::vector<LiveRange>& ranges);

}  // namespace astern::compiler
