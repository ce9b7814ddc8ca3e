// Higher derivatives of a compiled function. A program records no graph, so for `create_graph` the call gets, after
// all, the nodes that eager would have made: a replica of each inner one, with real tensors.
#pragma once

#include <memory>
#include <vector>

#include "tracing/function/inner_graph.h"

namespace astern::tracing {

class Replicas {
 public:
  /// `whole` is the call's own node, and `results` has the tensor, if it is left, of each root.
  Replicas(std::shared_ptr<const InnerGraph> graph, const InnerCall& call, engine::NodeImpl& whole, TensorList results);

  /// What stands for an edge of the inner graph.
  engine::Edge edge_for(const engine::Edge& inner) const;

  /// As `run_inner_graph`, on real tensors.
  variable_list run(const InnerCall& call) const;

 private:
  std::shared_ptr<const InnerGraph> graph_;
  std::unordered_map<const engine::NodeImpl*, engine::Edge> inputs_;  // By sink.
  std::vector<std::shared_ptr<engine::NodeImpl>> nodes_;              // For each member.
};

/// A hook or a custom function must see all of its gradient at once. So where there is one, passes go through the
/// replicas as soon as there are any, by way of this node. No pass reaches it before then, so it can get its last edges
/// while other threads read those of the call's own node.
class Detour final : public engine::NodeImpl {
 public:
  /// `sinks` are the call's inputs, which give it its depth. Only its other edges are followed.
  Detour(std::shared_ptr<const InnerGraph> graph, engine::edge_list sinks);

  /// Returns those that it leads to, which are the first that it was given.
  std::shared_ptr<const Replicas> lead_to(std::shared_ptr<const Replicas> replicas);

  void apply(const engine::Invocation& call) override;
  bool collect(engine::NodeKey& /*key*/) const override { return true; }
  const char* label() const override { return "CompiledFunctionDetour"; }

 private:
  std::shared_ptr<const InnerGraph> graph_;
  std::shared_ptr<const Replicas> replicas_;
  Lock lock_;
};

/// If the pass takes the graph's direct routes, sends each gradient down its own, and returns true.
bool hand_on(const InnerGraph& graph, const engine::Invocation& call);

}  // namespace astern::tracing
