#include "compiler/passes/dead_code.h"

namespace astern::compiler {

void remove_dead_code(Dataflow& dataflow) {
  std::vector<Value> wanted = dataflow.inputs;
  dataflow.for_each_result([&](Value result) { wanted.push_back(result); });
  for (Value value = 0; value < dataflow.size(); ++value) {
    if (dataflow.nodes[value].can_fault()) wanted.push_back(value);
  }
  dataflow.rearrange(dataflow.ancestors(wanted));
}

}  // namespace astern::compiler
