#include "compiler/graph_fields.h"

#include "compiler/text.h"
#include "core/device_word.h"

namespace astern::compiler {
namespace {

void add_list(cache::Signature& signature, IntArrayRef list) {
  signature.extend(std::ssize(list));
  signature.extend(list);
}

// From the first words of a node's entry.
std::string describe_node(IntArrayRef values) {
  Node node{{.kind = static_cast<Kind>(values[0]), .dtype = static_cast<Dtype>(values[1])}, values[4]};
  node.op = static_cast<Op>(values[2]);
  node.reducer = static_cast<Reducer>(values[3]);
  node.device = device_in(values[5]);
  node.extents = values.slice(7, values[6]);
  node.bytes = cache::unpack(values.slice(7 + values[6]));
  return outline(node);
}

}  // namespace

void add_node(cache::Signature& signature, const Node& node) {
  static constexpr cache::Field kNode{"an operation", describe_node, cache::Role::kPlain, cache::kPassAsTensor};
  const auto word = [](auto value) { return static_cast<int64_t>(value); };
  signature.add(
      kNode, {word(node.kind), word(node.dtype), word(node.op), word(node.reducer), node.size, word_of(node.device)});
  add_list(signature, node.extents);
  signature.extend(cache::pack(node.bytes));
  signature.extend({word(node.compute), word(node.reduced), node.dim, word(node.reversed), node.base, node.place.offset,
                    node.stretch, word(node.is_recomputed)});
  add_list(signature, node.steps);
  add_list(signature, node.place.strides);
  for (const auto& [value, region] : node.operands) {
    signature.extend({value, region.offset});
    add_list(signature, region.strides);
  }
}

void add_graph(cache::Signature& signature, const std::vector<Segment>& segments) {
  static constexpr cache::Field kGraph{"its graph", nullptr, cache::Role::kHeading}, kEnds{"inputs and outputs"},
      kCall{"call", cache::unpack, cache::Role::kOptional};
  for (const auto& [dataflow, call] : segments) {
    signature.add(kGraph);
    if (dataflow) {
      for (const Node& node : dataflow->nodes) add_node(signature, node);
      signature.add(kEnds, {std::ssize(dataflow->inputs), std::ssize(dataflow->outputs)});
      for (const Value input : dataflow->inputs) signature.extend(input);
      for (const Value output : dataflow->outputs) signature.extend(output);
      for (const auto& [input, value] : dataflow->write_backs) signature.extend({input, value});
    }
    if (call) signature.add(kCall, cache::pack(call->label));
  }
}

}  // namespace astern::compiler
