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

}  // namespace astern::tracing
