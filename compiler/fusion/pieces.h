// The time to generate a kernel grows faster than its size. An unrolled loop that is too large for one kernel is
// therefore cut into small pieces, each at the same point of the loop's body, so that they all share one kernel's code.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/dataflow.h"

namespace astern::compiler {

/// Roughly how much code the node needs, where an addition needs 1.
int code_size(const Node& node);

/// The most for one kernel.
inline constexpr int kMostCodeSize = 1024;

/// Whether the code of every path through the dataflow would fit in one kernel, with room for its derivative.
bool has_only_short_chains(const Dataflow& dataflow);

inline constexpr int32_t kNoPiece = -1;

/// Each chain lists, in ascending order, nodes that would have been one kernel but for its size. Returns the piece of
/// each value. A node that has none may join any piece.
std::vector<int32_t> cut_into_pieces(const Dataflow& dataflow, const std::vector<std::vector<Value>>& chains);

}  // namespace astern::compiler
