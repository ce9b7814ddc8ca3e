#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::autograd {

/// Where a gradient goes: to one input of a node. An edge to something that needs no gradient has no function.
struct Edge {
  std::shared_ptr<Node> function;  ///< Kept alive by the edge.
  uint32_t input_nr = 0;           ///< Which of its inputs.

  /// Whether a gradient goes anywhere.
  bool is_valid() const { return function != nullptr; }
  bool operator==(const Edge&) const = default;
};
/// A node's edges, in the order of the forward op's operands.
using edge_list = std::vector<Edge>;

/// One step of the backward pass. It takes a gradient for each result of a forward op, and gives one for each operand.
/// Only the library makes nodes; to add your own, use `autograd::Function`. Thread-safe.
class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// Such as `MulBackward0`.
  virtual std::string name() const = 0;
  /// Of the nodes that are ready, the one with the highest number runs first.
  uint64_t sequence_nr() const { return sequence_nr_; }
  /// How many gradients it takes, and how many it gives.
  uint32_t num_inputs() const;
  uint32_t num_outputs() const { return static_cast<uint32_t>(edges_.size()); }
  /// Where each that it gives goes. `next_edge` throws if there is no such edge.
  const edge_list& next_edges() const { return edges_; }
  const Edge& next_edge(size_t index) const;

  /// `hook(grad_outputs)` runs before the node, and may return replacements for them.
  HookHandle register_prehook(HookFor<HookKind::kPre> hook, std::string name = {});
  /// `hook(grad_inputs, grad_outputs)` runs after the node, and may return replacements for `grad_inputs`.
  HookHandle register_hook(HookFor<HookKind::kPost> hook, std::string name = {});

 protected:
  /// For the library's own nodes, which fill in the edges.
  explicit Node(uint64_t sequence_nr) : sequence_nr_(sequence_nr) {}

  edge_list edges_;  ///< What `next_edges` gives.

 private:
  uint64_t sequence_nr_;
};

/// The node that adds to `leaf.grad()`. Its hooks last as long as the leaf. Throws unless `leaf` is a leaf that
/// requires gradients.
std::shared_ptr<Node> grad_accumulator(const Tensor& leaf);

}  // namespace astern::autograd
#pragma GCC visibility pop
