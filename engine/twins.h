// A loop that reads `x.t()[i]` or `x[0][i]` makes the same large view on each step, and each of those nodes would get a
// whole gradient of its own. If nothing can see them, a pass sends all their gradients to one of them.
#pragma once

#include <vector>

#include "core/flat_map.h"
#include "engine/node_impl.h"

namespace astern::engine {

class Twins {
 public:
  /// The node that is to get the gradient along this edge, which must be valid. It is the edge's own, or one with the
  /// same derivative that an earlier call has seen.
  NodeImpl* stand_in_for(const Edge& edge) { return stand_in_for(edge, kMostDepth); }

 private:
  static constexpr int kMostDepth = 8;

  NodeImpl* stand_in_for(const Edge& edge, int depth);

  FlatMap<std::vector<int64_t>, NodeImpl*> first_;
};

}  // namespace astern::engine
