#include "compiler/passes/loop_order.h"

#include "compiler/indexing.h"

namespace astern::compiler {

void order_loops_by_memory(Dataflow& dataflow) {
  for (Node& node : dataflow.nodes) {
    if (!node.is<kind::Map>() && !node.is<kind::Update>()) continue;
    const Axes order = memory_order(node.extents, node.result.strides);
    reindex(node, along(order, node.extents), order);
  }
}

}  // namespace astern::compiler
