#include "compiler/partition.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

#include <limits>

namespace astern::compiler {
namespace {

constexpr int64_t kUncuttable = std::numeric_limits<int64_t>::max() / 4;

using Traits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::bidirectionalS>;

struct FlowVertex {
  boost::default_color_type side = boost::gray_color;
  int64_t distance = 0;
  Traits::edge_descriptor predecessor = {};
};
struct FlowEdge {
  int64_t capacity = 0, residual = 0;
  Traits::edge_descriptor reverse = {};
};

// Each value is an edge whose capacity is the cost of saving it. Flow runs from the values that cannot be computed
// again to the values that are needed, so a cut is a set of values that is enough to save.
class FlowNetwork {
 public:
  static constexpr size_t kSource = 0, kSink = 1;
  static size_t inlet(Value value) { return 2 + 2 * static_cast<size_t>(value); }
  static size_t outlet(Value value) { return inlet(value) + 1; }

  explicit FlowNetwork(Value size) : graph_(inlet(size)) {}

  void connect(size_t from, size_t to, int64_t capacity = kUncuttable) {
    const auto forth = boost::add_edge(from, to, FlowEdge{capacity}, graph_).first;
    graph_[forth].reverse = boost::add_edge(to, from, FlowEdge{0, 0, forth}, graph_).first;
  }

  void cut() {
    boost::boykov_kolmogorov_max_flow(graph_, get(&FlowEdge::capacity, graph_), get(&FlowEdge::residual, graph_),
                                      get(&FlowEdge::reverse, graph_), get(&FlowVertex::predecessor, graph_),
                                      get(&FlowVertex::side, graph_), get(&FlowVertex::distance, graph_),
                                      get(boost::vertex_index, graph_), kSource, kSink);
  }

  // White is the sink's side, as small as it can be.
  bool is_cut(Value value) const {
    return graph_[inlet(value)].side != boost::white_color && graph_[outlet(value)].side == boost::white_color;
  }

 private:
  boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, FlowVertex, FlowEdge> graph_;
};

bool is_cheap_to_repeat(const Node& node) {
  if (node.is<kind::Map>()) return !node.applies(Op::kRandomBits) && !node.can_fault();
  return node.is<kind::Constant>() || node.is<kind::Empty>() || node.is<kind::Positions>() || node.is<kind::Gather>() ||
         node.is<kind::Update>();
}

}  // namespace

std::vector<Value> choose_saved_values(const Dataflow& forward, const std::vector<Value>& needed) {
  FlowNetwork network(forward.size());
  std::vector<bool> is_relevant(forward.nodes.size());
  for (const Value value : needed) {
    if (!is_relevant[value]) network.connect(FlowNetwork::outlet(value), FlowNetwork::kSink);
    is_relevant[value] = true;
  }
  for (Value value = forward.size() - 1; value >= 0; --value) {
    if (!is_relevant[value]) continue;
    const Node& node = forward.nodes[value];
    network.connect(FlowNetwork::inlet(value), FlowNetwork::outlet(value), 1 + node.size_in_bytes());
    if (!is_cheap_to_repeat(node)) {
      network.connect(FlowNetwork::kSource, FlowNetwork::inlet(value));
      continue;
    }
    Node::for_each_use(node, [&](Value used) {
      is_relevant[used] = true;
      network.connect(FlowNetwork::outlet(used), FlowNetwork::inlet(value));
    });
  }

  network.cut();
  std::vector<Value> saved;
  for (Value value = 0; value < forward.size(); ++value) {
    if (network.is_cut(value)) saved.push_back(value);
  }
  return saved;
}

}  // namespace astern::compiler
