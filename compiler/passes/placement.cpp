#include "compiler/passes/placement.h"

#include <optional>

namespace astern::compiler {

void move_numbers_to_their_users(Dataflow& dataflow) {
  // The device on which each value's users want it. If they disagree, that is the CPU.
  std::vector<std::optional<Device>> wanted(dataflow.nodes.size());
  const auto want = [&](Value value, Device device) {
    wanted[value] = wanted[value].value_or(device) == device ? device : kCPU;
  };
  dataflow.for_each_result([&](Value value) { want(value, kCPU); });
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    Node& node = dataflow.nodes[value];
    if (node.device.is_cpu() && node.is<kind::Map>() && node.size == 1) node.device = wanted[value].value_or(kCPU);
    Node::for_each_use(node, [&](Value used) { want(used, node.is<kind::Transfer>() ? kCPU : node.device); });
  }
}

}  // namespace astern::compiler
