#include "compiler/packed_dataflow.h"

#include <unordered_set>
#include <utility>

namespace astern::compiler {
namespace {

template <class Visit>
void for_each_number(Node& node, const Visit& visit) {
  visit(node.base);
  visit(node.section);
  visit(node.result.offset);
  for (Operand& operand : node.operands) {
    visit(operand.value);
    visit(operand.region.offset);
  }
}

}  // namespace

PackedDataflow::PackedDataflow(const Dataflow& dataflow)
    : forms_{{}, dataflow.inputs, dataflow.outputs, dataflow.write_backs}, num_nodes_(dataflow.nodes.size()) {
  std::vector<Node>& forms = forms_.nodes;
  const auto hash = [&](Value form) { return hash_of(forms[form]); };
  const auto equal = [&](Value a, Value b) { return forms[a] == forms[b]; };
  std::unordered_set<Value, decltype(hash), decltype(equal)> known(0, hash, equal);
  for (const Node& node : dataflow.nodes) {
    const size_t first_word = words_.size();
    words_.push_back(0);
    for_each_number(forms.emplace_back(node), [&](auto& number) { words_.push_back(std::exchange(number, 0)); });
    const auto [form, is_new] = known.insert(forms_.size() - 1);
    words_[first_word] = *form;
    if (!is_new) forms.pop_back();
  }
  forms.shrink_to_fit();
  words_.shrink_to_fit();
}

Dataflow PackedDataflow::unpack() const {
  Dataflow dataflow{{}, forms_.inputs, forms_.outputs, forms_.write_backs};
  dataflow.nodes.reserve(num_nodes_ + num_nodes_ / 2);  // The passes add some.
  for (auto word = words_.begin(); word != words_.end();) {
    Node& node = dataflow.nodes.emplace_back(forms_.nodes[*word++]);
    for_each_number(node, [&]<class Number>(Number& number) { number = static_cast<Number>(*word++); });
  }
  return dataflow;
}

}  // namespace astern::compiler
