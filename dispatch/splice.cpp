#include "dispatch/splice.h"

#include <set>

#include "core/check.h"

namespace astern::dispatch {

using namespace compiler;

Splice::Splice(Recorder& recorder, const Dataflow& source)
    : recorder_(recorder), source_(source), new_names_(source.nodes.size(), kNoValue) {}

void Splice::provide(Value value, const std::shared_ptr<Storage>& fake) {
  new_names_[value] = recorder_.contents_of(fake);
  ASTERN_ASSERT(fake->bytes() == source_.nodes[value].size_in_bytes());
}

std::shared_ptr<Storage> Splice::fake_of(Value value) {
  std::set<Value> missing;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (new_names_[next] != kNoValue || !missing.insert(next).second) continue;
    Node::for_each_use(source_.nodes[next], [&](Value used) { pending.push_back(used); });
  }
  for (const Value next : missing) {
    Node node = source_.nodes[next];
    ASTERN_ASSERT(!node.is<kind::Input>());
    Node::for_each_use(node, [&](Value& used) { used = new_names_[used]; });
    new_names_[next] = recorder_.add(std::move(node));
  }
  return recorder_.fake_of(new_names_[value]);
}

}  // namespace astern::dispatch
