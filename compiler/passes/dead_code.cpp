#include "compiler/passes/dead_code.h"

#include <algorithm>

namespace astern::compiler {

void remove_dead_code(Dataflow& dataflow) {
  std::vector<bool> is_needed = dataflow.results();
  std::vector<Value> kept;
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    const Node& node = dataflow.nodes[value];
    if (!is_needed[value] && !node.is<kind::Input>() && !node.can_fault()) continue;
    kept.push_back(value);
    Node::for_each_use(node, [&](Value used) { is_needed[used] = true; });
  }
  std::ranges::reverse(kept);
  dataflow.rearrange(kept);
}

}  // namespace astern::compiler
