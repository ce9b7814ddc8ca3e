#include "compiler/passes/distinct_results.h"

namespace astern::compiler {

void make_results_distinct(Dataflow& dataflow) {
  std::erase_if(dataflow.write_backs,
                [&](const WriteBack& write_back) { return write_back.value == dataflow.inputs[write_back.input]; });
  std::vector<bool> is_taken(dataflow.nodes.size());
  dataflow.for_each_result([&](Value& value) {
    const Node& node = dataflow.nodes[value];
    if (is_taken[value] || node.is<kind::Input>() || node.is<kind::Constant>()) {
      value = dataflow.add(copy_of(dataflow, value));
    } else {
      is_taken[value] = true;
    }
  });
}

}  // namespace astern::compiler
