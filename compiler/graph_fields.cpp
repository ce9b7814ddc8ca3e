#include "compiler/graph_fields.h"

#include <bit>

#include "compiler/text.h"
#include "core/words.h"

namespace astern::compiler {
namespace {

void add_list(cache::Signature& signature, IntArrayRef list) {
  signature.extend(std::ssize(list));
  signature.extend(list);
}

// Describes a node from the first words of its entry in a signature.
std::string describe_node(IntArrayRef words) {
  const IntArrayRef shape = words.slice(5, words[4]);
  IntArrayRef rest = words.slice(5 + shape.size());
  Attributes attributes;
  while (std::ssize(attributes) < words[3]) attributes.push_back(take_attribute(rest));
  return outline(std::bit_cast<const char*>(words[0]), attributes, static_cast<Dtype>(words[1]), shape,
                 device_in(words[2]));
}

}  // namespace

void add_node(cache::Signature& signature, const Node& node) {
  static constexpr cache::Field kNode{"an operation", describe_node, cache::FieldRole::kPlain, cache::kPassAsTensor};
  const Attributes attributes = attributes_of(node.kind);
  signature.add(kNode, {std::bit_cast<int64_t>(name_of(node.kind)), static_cast<int64_t>(node.dtype),
                        word_of(node.device), std::ssize(attributes)});
  add_list(signature, node.shape());
  Dims words;
  for (const Attribute& attribute : attributes) append_words(words, attribute);
  signature.extend(words);
  signature.extend({node.size, node.base, node.result.offset, node.section, int64_t{node.is_recomputed}});
  add_list(signature, node.result.strides);
  for (const auto& [value, region] : node.operands) {
    signature.extend({value, region.offset});
    add_list(signature, region.strides);
  }
}

void add_graph(cache::Signature& signature, const std::vector<Segment>& segments) {
  static constexpr cache::Field kGraph{"its graph", nullptr, cache::FieldRole::kHeading}, kEnds{"inputs and outputs"},
      kCall{"call", cache::unpack, cache::FieldRole::kOptional};
  for (const auto& [dataflow, call] : segments) {
    signature.add(kGraph);
    if (dataflow) {
      for (const Node& node : dataflow->nodes) add_node(signature, node);
      signature.add(kEnds, {std::ssize(dataflow->inputs), std::ssize(dataflow->outputs)});
      for (const Value input : dataflow->inputs) signature.extend(input);
      for (const Value output : dataflow->outputs) signature.extend(output);
      for (const auto& [input, value] : dataflow->write_backs) signature.extend({input, value});
    }
    if (call) signature.add(kCall, cache::pack(call->description));
  }
}

}  // namespace astern::compiler
