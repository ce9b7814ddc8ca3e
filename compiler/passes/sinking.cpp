#include "compiler/passes/sinking.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

// A cost counts the cheap ops in a map and in all the maps that feed it, since they would sink after it.
constexpr int kCostOfCostlyOp = 4;
constexpr int kMostUniformCost = 24;   // A back end computes such a value outside its loops.
constexpr int kMostBroadcastCost = 3;  // This is paid again at every point.
constexpr size_t kMostSlices = 8;

bool can_move(const Node& node) { return node.is<kind::Map>() && !node.can_fault(); }

bool has_one_value(const Node& map) {
  return std::ranges::all_of(map.operands, [](const Operand& operand) { return is_uniform(operand.region); });
}

std::vector<int> costs_of(const Dataflow& dataflow) {
  std::vector<int> costs(dataflow.nodes.size());
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Node& node = dataflow.nodes[value];
    if (!can_move(node)) continue;
    int cost = info(node.as<kind::Map>()->op).is_costly ? kCostOfCostlyOp : 1;
    for (const Operand& operand : node.operands) cost += costs[operand.value];
    costs[value] = std::min(cost, kMostUniformCost + 1);
  }
  return costs;
}

class Sinker {
 public:
  explicit Sinker(Dataflow& dataflow)
      : dataflow_(dataflow),
        costs_(costs_of(dataflow)),
        is_stored_(dataflow.results()),
        reads_(dataflow.nodes.size()),
        originals_(dataflow.nodes.size()) {
    std::iota(originals_.begin(), originals_.end(), 0);
  }

  // Consumers come first, so that a whole chain follows its last op.
  void run() {
    for (Value value = dataflow_.size() - 1; value >= 0; --value) {
      std::vector<Read> reads = std::move(reads_[value]);
      if (should_sink(value, reads)) std::erase_if(reads, [&](const Read& read) { return sink(value, read); });
      if (!reads.empty() || is_stored_[value] || !can_move(dataflow_.nodes[value])) note_reads_of(value);
    }
    std::vector<Value> order(dataflow_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Value value) { return std::pair(originals_[value], value); });
    dataflow_.rearrange(order);
  }

 private:
  struct Read {
    Value reader;
    size_t operand;
  };

  void note_reads_of(Value reader) {
    const Node& node = dataflow_.nodes[reader];
    if (node.has_base()) is_stored_[node.base] = true;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.is_fusible() && node.loads(i)) {
        reads_[node.operands[i].value].push_back({reader, i});
      } else {
        is_stored_[node.operands[i].value] = true;
      }
    }
  }

  bool should_sink(Value value, const std::vector<Read>& reads) const {
    const Node& node = dataflow_.nodes[value];
    if (!can_move(node) || reads.empty()) return false;
    const bool has_one_use = reads.size() == 1 && !is_stored_[value];
    const Node& first = dataflow_.nodes[reads[0].reader];
    if (has_one_use && covers_once(first.extents, first.operands[reads[0].operand].region, node.size)) return false;
    if (has_one_value(node) && costs_[value] <= kMostUniformCost) return true;
    if (has_one_use && costs_[value] <= kMostBroadcastCost) return true;
    if (is_stored_[value] || reads.size() > kMostSlices) return false;

    int64_t points = 0;
    for (const Read& read : reads) points += num_points(dataflow_.nodes[read.reader].extents);
    return points <= node.size;
  }

  bool sink(Value value, const Read& read) {
    Node copy = dataflow_.nodes[value];
    Node& reader = dataflow_.nodes[read.reader];
    if (copy.size == 1 && num_points(reader.extents) == 1) return false;
    Operand& operand = reader.operands[read.operand];
    const auto map = trace_read(reader.extents, operand.region, copy.extents, copy.result);
    if (!map) return false;

    reindex(reader, map->extents, map->reader);
    for (Operand& source : copy.operands) source.region = map->compose(source.region);
    copy.set_extents(map->extents);
    copy.device = reader.device;
    copy.section = reader.section;
    operand = {dataflow_.size(), copy.result};
    originals_.push_back(value);
    note_reads_of(dataflow_.add(std::move(copy)));
    return true;
  }

  Dataflow& dataflow_;
  std::vector<int> costs_;
  std::vector<bool> is_stored_;  // Whether something needs the value in memory.
  // For each value, the loads of it by fusible nodes that are known to stay in the dataflow.
  std::vector<std::vector<Read>> reads_;
  std::vector<Value> originals_;  // What each node is a copy of, and so where it belongs in the order.
};

}  // namespace

void sink_producers(Dataflow& dataflow) { Sinker(dataflow).run(); }

}  // namespace astern::compiler
