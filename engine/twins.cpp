#include "engine/twins.h"

#include "core/words.h"

namespace astern::engine {
namespace {

// Only its one edge holds the node, so no tensor is left on which to register a hook or to ask for a gradient.
bool is_hidden_link(const Edge& edge) {
  NodeImpl& node = *node_of(edge);
  return edge.function.use_count() == 1 && node.num_outputs() == 1 && node.specs().size() == 1 &&
         node.next_edges()[0].is_valid() && node.user_type() == nullptr && !node.checks_passes() &&
         node.hooks().peek() == nullptr;
}

struct DerivativeKey final : NodeKey {
  cache::Signature& signature() override { return words; }
  void lift(const SavedTensor& /*saved*/, bool /*writable*/) override { has_saved = true; }

  cache::Signature words;
  bool has_saved = false;
};

}  // namespace

NodeImpl* Twins::stand_in_for(const Edge& edge, int depth) {
  NodeImpl* node = node_of(edge);
  if (depth == 0 || !is_hidden_link(edge)) return node;
  DerivativeKey key;
  if (!node->collect(key) || key.has_saved) return node;
  const Edge& next = node->next_edges()[0];
  const auto& [sizes, dtype, device] = node->specs()[0];
  key.words.extend({reinterpret_cast<intptr_t>(stand_in_for(next, depth - 1)), next.input_nr,
                    node->offset().value_or(0), static_cast<int64_t>(dtype), word_of(device)});
  key.words.extend(sizes);
  return first_.try_emplace(key.words.words().vec(), node).first->second;
}

}  // namespace astern::engine
