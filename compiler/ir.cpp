// Writes out a dataflow in the public form.
#include "astern/compiler/ir.h"

#include "compiler/graph.h"
#include "compiler/indexing.h"
#include "compiler/packed_dataflow.h"
#include "compiler/passes/dead_code.h"
#include "core/check.h"

namespace astern {
namespace compiler {
namespace {

struct ToPublic {
  ir::Attribute operator()(Attribute::Name name) const { return std::string(name.text); }
  ir::Attribute operator()(Attribute::DimList list) const { return IntArrayRef(as_list(list.dims)).vec(); }
  ir::Attribute operator()(IntArrayRef list) const { return list.vec(); }
  ir::Attribute operator()(Attribute::Bytes elements) const {
    const auto* first = reinterpret_cast<const std::byte*>(elements.bytes.data());
    return std::vector<std::byte>(first, first + elements.bytes.size());
  }
  template <class Same>
  ir::Attribute operator()(Same value) const {
    return value;
  }
};

ir::View view_of(Value value, IntArrayRef sizes, const Region& region) {
  return {static_cast<ir::ValueId>(value), sizes.vec(), IntArrayRef(region.strides).vec(), region.offset};
}

ir::View result_of(const Node& node, Value value) {
  if (!node.is_computed()) return view_of(value, node.size, {0, {1}});
  Dims sizes = node.extents;
  for (const int64_t dim : as_list(node.reduced())) sizes[dim] = 1;
  return view_of(value, sizes, node.result);
}

ir::Operation operation_of(const Node& node, Value value) {
  ir::Operation operation{name_of(node.kind), {}, {}, {result_of(node, value)}, {}};
  for (const Attribute& attribute : attributes_of(node.kind)) {
    operation.attributes.emplace(attribute.name, std::visit(ToPublic(), attribute.value));
  }
  for (size_t i = 0; i < node.operands.size(); ++i) {
    operation.operands.push_back(view_of(node.operands[i].value, node.sizes_of(i), node.operands[i].region));
  }
  if (node.has_base()) operation.base = node.base;
  return operation;
}

ir::Segment segment_of(Dataflow dataflow) {
  remove_dead_code(dataflow);
  ir::Segment segment;
  std::vector<size_t> operation_at(dataflow.nodes.size());
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Node& node = dataflow.nodes[value];
    segment.values.push_back({node.dtype, node.size, node.device});
    operation_at[value] = segment.operations.size();
    if (node.is<kind::Result>()) {
      segment.operations[operation_at[node.operands[0].value]].results.push_back(result_of(node, value));
    } else if (!node.is<kind::Input>()) {
      segment.operations.push_back(operation_of(node, value));
    }
  }
  segment.inputs.assign(dataflow.inputs.begin(), dataflow.inputs.end());
  segment.results.assign(dataflow.outputs.begin(), dataflow.outputs.end());
  for (const auto& [input, value] : dataflow.write_backs) {
    segment.results.push_back(value);
    segment.written_inputs.push_back(input);
  }
  return segment;
}

}  // namespace
}  // namespace compiler

const ir::Attribute& ir::Operation::attribute(std::string_view name) const {
  const auto found = attributes.find(name);
  if (found == attributes.end()) fail("an operation of kind \"{}\" has no attribute \"{}\"", kind, name);
  return found->second;
}

std::vector<ir::Segment> Graph::segments() const {
  std::vector<ir::Segment> segments;
  for (const auto& [dataflow, call] : impl_->segments) {
    segments.push_back(dataflow ? compiler::segment_of(dataflow->unpack()) : ir::Segment());
    segments.back().call = call;
  }
  return segments;
}

}  // namespace astern
