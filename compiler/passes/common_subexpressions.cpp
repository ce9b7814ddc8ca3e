#include "compiler/passes/common_subexpressions.h"

#include <unordered_set>

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

// A filled array is usually about to be updated in place, and filling another costs less than copying this one.
bool is_worth_sharing(const Node& node) {
  if (node.is<kind::Input>() || node.is<kind::Empty>()) return false;
  return !node.applies(Op::kCopy) || node.size == 1 || !is_uniform(node.operands[0].region);
}

}  // namespace

void share_common_subexpressions(Dataflow& dataflow) {
  const auto hash = [&](Value value) { return hash_of(dataflow.nodes[value]); };
  const auto equal = [&](Value a, Value b) { return dataflow.nodes[a] == dataflow.nodes[b]; };
  std::unordered_set<Value, decltype(hash), decltype(equal)> seen(dataflow.nodes.size(), hash, equal);
  std::vector<Value> first(dataflow.nodes.size());
  const auto redirect = [&](Value& value) { value = first[value]; };
  for (Value value = 0; value < dataflow.size(); ++value) {
    Node::for_each_use(dataflow.nodes[value], redirect);
    first[value] = is_worth_sharing(dataflow.nodes[value]) ? *seen.insert(value).first : value;
  }
  dataflow.for_each_result(redirect);
}

}  // namespace astern::compiler
