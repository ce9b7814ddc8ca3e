#include "compiler/fusion/pieces.h"

#include <algorithm>

#include "core/hash.h"

namespace astern::compiler {
namespace {

constexpr int kSizeOfFunction = 16;
constexpr int kLeastPiece = 96, kMostPiece = 224;
// Nodes at the end of shorter paths are no part of the recurrence, and may lie far from their users.
constexpr int kLeastDepth = 4;

class Cutter {
 public:
  explicit Cutter(const Dataflow& dataflow)
      : dataflow_(dataflow), depths_(dataflow.nodes.size()), pieces_(depths_.size(), kNoPiece) {}

  void cut(const std::vector<Value>& chain) {
    const std::vector<Value> nodes = recurrence_in(chain);
    for (ArrayRef<Value> rest = nodes; !rest.empty(); ++num_pieces_) {
      const size_t length = first_piece_of(rest);
      for (const Value value : rest.slice(0, length)) pieces_[value] = num_pieces_;
      rest = rest.slice(length);
    }
    for (const Value value : chain) depths_[value] = 0;
  }

  std::vector<int32_t> finish() { return std::move(pieces_); }

 private:
  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  std::vector<Value> recurrence_in(const std::vector<Value>& chain) {
    std::vector<Value> nodes;
    for (const Value value : chain) {
      depths_[value] = 1;
      Node::for_each_use(node(value),
                         [&](Value used) { depths_[value] = std::max(depths_[value], depths_[used] + 1); });
      if (depths_[value] >= kLeastDepth) nodes.push_back(value);
    }
    return nodes;
  }

  // It is the same for the nodes that have one place in the loop's body, and seldom for others.
  size_t fingerprint(Value value) const {
    uint64_t hash = 0;
    const auto add_kind = [&](Value of) {
      mix(hash, node(of).kind.index());
      if (const auto* map = node(of).as<kind::Map>()) mix(hash, static_cast<uint64_t>(map->op));
    };
    add_kind(value);
    Node::for_each_use(node(value), [&](Value used) {
      if (depths_[used] == 0) return mix(hash, uint64_t{0});
      add_kind(used);
      mix(hash, uint64_t{depths_[value] - depths_[used] == 1});
    });
    return hash;
  }

  // Among the places that give a piece of a good size, the cut comes at the least fingerprint.
  size_t first_piece_of(ArrayRef<Value> nodes) const {
    size_t best = 0;
    int size = 0;
    for (size_t i = 0; size <= kMostPiece; size += code_size(node(nodes[i++]))) {
      if (i == nodes.size() || node(nodes[i]).section != node(nodes[0]).section) return i;
      if (size >= kLeastPiece && (best == 0 || fingerprint(nodes[i]) < fingerprint(nodes[best]))) best = i;
    }
    return best;
  }

  const Dataflow& dataflow_;
  std::vector<int> depths_;  // Within the chain that is being cut; 0 outside it.
  std::vector<int32_t> pieces_;
  int32_t num_pieces_ = 0;
};

}  // namespace

int code_size(const Node& node) {
  const auto* map = node.as<kind::Map>();
  return map != nullptr && (is_maths_function(map->op) || map->op == Op::kRandomBits) ? kSizeOfFunction : 1;
}

bool has_only_short_chains(const Dataflow& dataflow) {
  std::vector<int> sizes;  // For each value, that of the largest path to it.
  sizes.reserve(dataflow.nodes.size());
  for (const Node& node : dataflow.nodes) {
    int before = 0;
    Node::for_each_use(node, [&](Value used) { before = std::max(before, sizes[used]); });
    if (sizes.emplace_back(before + code_size(node)) > kMostCodeSize / 2) return false;
  }
  return true;
}

std::vector<int32_t> cut_into_pieces(const Dataflow& dataflow, const std::vector<std::vector<Value>>& chains) {
  Cutter cutter(dataflow);
  for (const std::vector<Value>& chain : chains) cutter.cut(chain);
  return cutter.finish();
}

}  // namespace astern::compiler
