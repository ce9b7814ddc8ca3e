#include "compiler/dataflow.h"

#include <algorithm>
#include <utility>

#include "core/check.h"

namespace astern::compiler {

void Node::set_extents(Dims sizes) {
  extents = std::move(sizes);
  size = num_points(extents);
  result = {0, row_major(extents)};
}

size_t hash_of(const Node& node) {
  size_t hash = 0;
  const auto mix = [&](IntArrayRef words) {
    for (const int64_t word : words) hash = (hash ^ (hash >> 29) ^ word) * 0x9e3779b97f4a7c15;
  };
  Dims attributes;
  for (const Attribute& attribute : attributes_of(node.kind)) append_words(attributes, attribute);
  mix(attributes);
  mix({static_cast<int64_t>(node.kind.index()), node.base, node.result.offset, node.section, node.size});
  mix(node.extents);
  for (const Operand& operand : node.operands) {
    mix({operand.value, operand.region.offset});
    mix(operand.region.strides);
  }
  return hash;
}

Value Dataflow::add(Node node) {
  nodes.push_back(std::move(node));
  return size() - 1;
}

std::vector<bool> Dataflow::results() const {
  std::vector<bool> is_result(nodes.size());
  for (const Value output : outputs) is_result[output] = true;
  for (const WriteBack& write_back : write_backs) is_result[write_back.value] = true;
  return is_result;
}

std::vector<int> Dataflow::count_uses() const {
  std::vector<int> uses(nodes.size());
  for (const Node& node : nodes) Node::for_each_use(node, [&](Value used) { ++uses[used]; });
  for (const Value output : outputs) ++uses[output];
  for (const WriteBack& write_back : write_backs) ++uses[write_back.value];
  return uses;
}

std::vector<Value> Dataflow::ancestors(ArrayRef<Value> wanted) const {
  std::vector<bool> is_needed(nodes.size());
  for (const Value value : wanted) is_needed[value] = true;
  std::vector<Value> found;
  for (Value value = size(); value-- > 0;) {
    if (!is_needed[value]) continue;
    found.push_back(value);
    Node::for_each_use(nodes[value], [&](Value used) { is_needed[used] = true; });
  }
  std::ranges::reverse(found);
  return found;
}

void Dataflow::rearrange(const std::vector<Value>& order) {
  std::vector<Value> new_names(nodes.size(), kNoValue);
  const auto rename = [&](Value& value) {
    value = new_names[value];
    ASTERN_ASSERT(value != kNoValue);
  };
  for (Value next = 0; const Value value : order) {
    Node::for_each_use(nodes[value], rename);
    new_names[value] = next++;
  }
  // Fresh memory is most of what a large graph costs, so the nodes move in place. Each swap settles one.
  std::vector<Value> destinations = new_names;
  for (Value value = 0; value < size(); ++value) {
    for (Value to = destinations[value]; to != kNoValue && to != value; to = destinations[value]) {
      destinations[to] == kNoValue ? void(nodes[to] = std::move(nodes[value])) : std::swap(nodes[to], nodes[value]);
      std::swap(destinations[to], destinations[value]);
    }
  }
  nodes.resize(order.size());
  for (Value& input : inputs) rename(input);
  for_each_result(rename);
}

bool has_effect(const Dataflow& dataflow) {
  return !dataflow.outputs.empty() || !dataflow.write_backs.empty() || can_fault(dataflow);
}

bool can_fault(const Dataflow& dataflow) { return std::ranges::any_of(dataflow.nodes, &Node::can_fault); }

Node copy_of(const Dataflow& dataflow, Value value) {
  const Node& source = dataflow.nodes[value];
  Node copy{{kind::Map{Op::kCopy, source.dtype}, source.dtype}, source.size};
  copy.device = source.device;
  if (source.size > 1) copy.set_extents({source.size});
  copy.operands = {{value, copy.result}};
  return copy;
}

int64_t num_points(IntArrayRef extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

Dims row_major(IntArrayRef extents) {
  Dims strides(extents.size());
  int64_t stride = 1;
  for (size_t d = extents.size(); d-- > 0;) {
    strides[d] = stride;
    stride *= extents[d];
  }
  return strides;
}

}  // namespace astern::compiler
