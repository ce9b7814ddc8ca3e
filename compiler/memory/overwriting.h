// The dataflow is pure, so taken as it stands each update would copy its base, and each write-back would be a copy at
// the end. This pass stores a value over an older one wherever that changes no result, and adds those copies where it
// cannot.
#pragma once

#include <vector>

#include "compiler/lowering.h"

namespace astern::compiler {

/// On the CPU, a buffer of this many bytes is worth allocating just before it is needed.
inline constexpr int64_t kLargeBuffer = 32 << 10;

/// Returns, for each value, its owner: the first value to have lived in its buffer. An input's buffer is written only
/// if the input has a write-back, and only after the last launch that can fault. The results must be distinct.
std::vector<Value> overwrite_dead_values(const Dataflow& dataflow, std::vector<Launch>& launches);

}  // namespace astern::compiler
