#include "compiler/passes/forwarding.h"

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

// How many copies and updates one read looks through. It keeps the pass linear.
constexpr int kMostSteps = 32;

bool is_copy(const Dataflow& dataflow, const Node& node) {
  return node.applies(Op::kCopy) && node.as<kind::Map>()->compute == node.dtype &&
         dataflow.nodes[node.operands[0].value].dtype == node.dtype;
}

// A map or a reduction converts its operands itself, so for it a narrow value is as good as its float32 copy.
bool widens_for(const Dataflow& dataflow, const Node& node, const Node& reader) {
  return node.applies(Op::kCopy) && node.as<kind::Map>()->compute == kFloat32 && node.dtype == kFloat32 &&
         is_narrow(dataflow.nodes[node.operands[0].value].dtype) &&
         (reader.is<kind::Map>() || reader.is<kind::Reduce>());
}

// Whether the node copies one unbroken run of elements, in order, within a device.
bool is_flat_copy(const Dataflow& dataflow, const Node& node) {
  return is_copy(dataflow, node) && node.operands[0].region.strides == node.result.strides &&
         dataflow.nodes[node.operands[0].value].device == node.device;
}

void forward_whole(const Dataflow& dataflow, Value& value) {
  const Node& node = dataflow.nodes[value];
  if (is_flat_copy(dataflow, node) && dataflow.nodes[node.operands[0].value].size == node.size) {
    value = node.operands[0].value;
  }
}

// If `writer` wrote every element that `operand` reads, points the operand at the writer's source instead.
bool read_source_of(const Node& writer, Node& reader, Operand& operand) {
  const auto map = trace_read(reader.extents, operand.region, writer.extents, writer.result);
  if (!map) return false;
  reindex(reader, map->extents, map->reader);
  operand = {writer.operands[0].value, map->compose(writer.operands[0].region)};
  return true;
}

// For each value, whether it is a copy of a part of a buffer that is then updated. A later read of the buffer in its
// place could force the update to copy the whole.
std::vector<bool> find_rescued_parts(const Dataflow& dataflow) {
  std::vector<bool> is_live = dataflow.results(), is_updated(is_live.size()), is_rescued(is_live.size());
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    const Node& node = dataflow.nodes[value];
    if (!is_live[value]) continue;
    Node::for_each_use(node, [&](Value used) { is_live[used] = true; });
    if (node.has_base()) is_updated[node.base] = true;
    if (!is_copy(dataflow, node) && !widens_for(dataflow, node, node)) continue;
    const Value source = node.operands[0].value;
    is_rescued[value] = is_updated[source] && node.size < dataflow.nodes[source].size;
  }
  return is_rescued;
}

// An operand is never pointed at an update's base: keeping that alive would stop the update from happening in place.
void forward_operand(const Dataflow& dataflow, const std::vector<bool>& is_rescued, Node& reader, size_t index) {
  Operand& operand = reader.operands[index];
  Value value = operand.value;
  for (int step = 0; step < kMostSteps && !is_rescued[value]; ++step) {
    const Node& writer = dataflow.nodes[value];
    const bool is_update = writer.is<kind::Update>();
    if (is_flat_copy(dataflow, writer)) {
      value = operand.value = writer.operands[0].value;
      operand.region.offset += writer.operands[0].region.offset;
    } else if (!reader.loads(index) ||
               !(is_update || is_copy(dataflow, writer) || widens_for(dataflow, writer, reader))) {
      return;
    } else if (read_source_of(writer, reader, operand)) {
      value = operand.value;
    } else if (is_update && dataflow.nodes[writer.base].is<kind::Update>() &&
               are_disjoint(writer.extents, writer.result, reader.extents, operand.region)) {
      value = writer.base;
    } else {
      return;
    }
  }
}

}  // namespace

void forward_copies(Dataflow& dataflow) {
  const std::vector<bool> is_rescued = find_rescued_parts(dataflow);
  for (Node& node : dataflow.nodes) {
    coalesce(node);
    for (size_t index = 0; index < node.operands.size(); ++index) forward_operand(dataflow, is_rescued, node, index);
    if (node.has_base()) forward_whole(dataflow, node.base);
    coalesce(node);
  }
  dataflow.for_each_result([&](Value& value) { forward_whole(dataflow, value); });
}

}  // namespace astern::compiler
