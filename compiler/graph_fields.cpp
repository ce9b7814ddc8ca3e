#include "compiler/graph_fields.h"

#include <bit>

#include "compiler/text.h"
#include "core/words.h"

namespace astern::compiler {
namespace {

struct Head {
  uint8_t rank, device;
  Dtype dtype;
  int8_t num_attributes = -1;  // Negative for a map.
  kind::Map map = {};
  uint16_t unused = 0;
};
static_assert(std::has_unique_object_representations_v<Head>);

void add_list(cache::Signature& signature, IntArrayRef list) {
  signature.extend(std::ssize(list));
  signature.extend(list);
}

}  // namespace

// An entry has a `Head`, the extents, and then the attributes. Most operations are maps, whose head holds all their
// fields.
void add_operation(cache::Signature& signature, const cache::Field& field, const Operation& operation, Device device) {
  Head head{static_cast<uint8_t>(operation.extents.size()), static_cast<uint8_t>(word_of(device)), operation.dtype};
  if (const auto* map = operation.as<kind::Map>()) {
    head.map = *map;
    signature.add(field, std::bit_cast<int64_t>(head));
    return signature.extend(operation.extents);
  }
  const Attributes attributes = attributes_of(operation.kind);
  head.num_attributes = static_cast<int8_t>(attributes.size());
  signature.add(field, std::bit_cast<int64_t>(head));
  signature.extend(operation.extents);
  signature.extend(std::bit_cast<int64_t>(name_of(operation.kind)));
  Dims words;
  for (const Attribute& attribute : attributes) {
    words.clear();
    append_words(words, attribute);
    signature.extend(words);
  }
}

std::string describe_operation(IntArrayRef words) {
  const auto head = std::bit_cast<Head>(words[0]);
  const IntArrayRef extents = words.slice(1, head.rank);
  if (head.num_attributes < 0)
    return outline(kind::Map::kName, head.map.attributes(), head.dtype, extents, device_in(head.device));
  IntArrayRef rest = words.slice(2 + head.rank);
  Attributes attributes;
  while (std::ssize(attributes) < head.num_attributes) attributes.push_back(take_attribute(rest));
  return outline(std::bit_cast<const char*>(words[1 + head.rank]), attributes, head.dtype, extents,
                 device_in(head.device));
}

void add_node(cache::Signature& signature, const Node& node) {
  static constexpr cache::Field kNode{"an operation", describe_operation};
  add_operation(signature, kNode, node, node.device);
  signature.extend({node.size, node.base, node.result.offset, node.section});
  add_list(signature, node.result.strides);
  for (const auto& [value, region] : node.operands) {
    signature.extend({value, region.offset});
    add_list(signature, region.strides);
  }
}

}  // namespace astern::compiler
