#include "compiler/fusion/fusion.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "compiler/fusion/order.h"
#include "compiler/fusion/peak.h"
#include "compiler/fusion/pieces.h"
#include "compiler/fusion/rules.h"
#include "core/slow_work.h"

namespace astern::compiler {
namespace {

// Nodes that merely read the same array are fused only if they are this close, since one of them has to move.
constexpr Value kSiblingWindow = 64;
constexpr size_t kMostNodes = 512;
// Updates that share only their buffer are fused only so far. Joins of any number of tensors then share a few kernels.
constexpr int kMostUpdatesJoined = 4;

// How far fusion may move nodes. A barrier is a node that cannot be fused.
struct Reach {
  int32_t most_barriers;  // Between the first and the last node of a kernel.
  bool joins_siblings;
  bool is_every_node_a_barrier = false;
};
// Each is tried only if those before it need too much memory.
constexpr Reach kReaches[] = {{std::numeric_limits<int32_t>::max(), true}, {4, true}, {0, false}, {24, false, true}};

// For each value, the node that the memory plan would like to store over it.
std::vector<Value> overwriters_of(const Dataflow& dataflow) {
  std::vector<Value> overwriters(dataflow.nodes.size(), kNoValue);
  std::vector<Value> heads(dataflow.nodes.size());  // The first node to write to a value's buffer.
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Value base = dataflow.nodes[value].base;
    heads[value] = base != kNoValue && dataflow.nodes[base].is_computed() ? heads[base] : value;
    if (base != kNoValue) overwriters[base] = value;
  }
  for (const auto& [input, value] : dataflow.write_backs) {
    if (dataflow.nodes[value].is_computed()) overwriters[dataflow.inputs[input]] = heads[value];
  }
  return overwriters;
}

// For each value, the first update that stores it. Only that one is fused with it, since the others may come much
// later.
std::vector<Value> first_updates_of(const Dataflow& dataflow) {
  std::vector<Value> first(dataflow.nodes.size(), kNoValue);
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    if (dataflow.nodes[value].is<kind::Update>()) first[dataflow.nodes[value].operands[0].value] = value;
  }
  return first;
}

bool reduces_rows(const Node& node) { return node.reduced() == DimSet{1} << (node.extents.size() - 1); }

class Fuser {
 public:
  // `pieces` is empty, or has one for each value.
  Fuser(const Dataflow& dataflow, Reach reach, ArrayRef<int32_t> pieces)
      : dataflow_(dataflow), reach_(reach), order_(dataflow), rules_(dataflow), groups_(dataflow.nodes.size()) {
    tallies_.reserve(groups_.size());
    for (Value value = 0, barriers = 0; value < dataflow.size(); ++value) {
      if (node(value).is_computed()) groups_[value] = group_of_one(dataflow, value);
      barriers += node(value).is_computed() && (reach.is_every_node_a_barrier || !node(value).is_fusible());
      tallies_.push_back({code_size(node(value)), node(value).is<kind::Update>(), barriers, barriers,
                          pieces.empty() ? kNoPiece : pieces[value], node(value).is<kind::Scatter>()});
    }
  }

  void run() {
    SlowWork::check();
    put_readers_before_overwriters();
    // A kernel has one set of reduced loops. Reductions over the last dimension are fused first, since more can be
    // fused around them.
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (node(value).reduced() == 0 || reduces_rows(node(value))) join_producers(value);
    }
    for (Value value = 0; value < dataflow_.size(); ++value) join_producers(value);
    if (reach_.joins_siblings) join_siblings();
    // Fusion across sections comes last. Otherwise the start of a derivative, which needs only forward values, would
    // join the forward kernel and be stored.
    crosses_sections_ = true;
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (node(value).section > 0) join_producers(value);
    }
  }

  // The sets of nodes that would each have been one kernel but for its size.
  std::vector<std::vector<Value>> long_chains() {
    if (too_large_.empty()) return {};
    boost::disjoint_sets_with_storage<> sets(groups_.size());
    for (const auto& [a, b] : too_large_) sets.union_set(order_.leader_of(a), order_.leader_of(b));
    std::map<size_t, std::vector<Value>> members;
    for (const auto& [a, b] : too_large_) members.try_emplace(sets.find_set(order_.leader_of(a)));
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (!node(value).is_computed()) continue;
      if (const auto chain = members.find(sets.find_set(order_.leader_of(value))); chain != members.end())
        chain->second.push_back(value);
    }
    std::vector<std::vector<Value>> chains;
    chains.reserve(members.size());
    for (auto& [set, chain] : members) chains.push_back(std::move(chain));
    return chains;
  }

  std::vector<FusionGroup> finish() {
    std::vector<FusionGroup> groups;
    for (const Value leader : order_.leaders()) {
      std::ranges::sort(groups_[leader].members, {}, &GroupMember::value);
      groups.push_back(std::move(groups_[leader]));
    }
    return groups;
  }

 private:
  // A node, and the strides over its extents at which it goes through some buffer.
  struct Traversal {
    Value value = kNoValue;
    Dims strides = {};
  };

  // What the limits on a group look at.
  struct Tally {
    int code_size, updates;
    int32_t first, last;  // How many barriers come before its first node, and before its last.
    int32_t piece;
    bool scatters;

    Tally operator+(const Tally& other) const {
      return {code_size + other.code_size, updates + other.updates,      std::min(first, other.first),
              std::max(last, other.last),  std::max(piece, other.piece), scatters || other.scatters};
    }
  };

  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  bool reads_all_once(const Node& reader, size_t index) const {
    const Operand& operand = reader.operands[index];
    return reader.loads(index) && covers_once(reader.extents, operand.region, node(operand.value).size);
  }

  void put_readers_before_overwriters() {
    const std::vector<Value> overwriters = overwriters_of(dataflow_);
    for (Value value = 0; value < dataflow_.size(); ++value) {
      Node::for_each_use(node(value), [&](Value used) {
        if (overwriters[used] != kNoValue && overwriters[used] != value) order_.try_to_order(value, overwriters[used]);
      });
    }
  }

  void join_producers(Value value) {
    const Node& reader = node(value);
    if (!reader.takes_producers()) return;
    // A broadcast does not determine how the repeating loops line up, so operands that are read exactly once, which do,
    // are merged first.
    for (const bool whole : {true, false}) {
      for (size_t i = 0; i < reader.operands.size(); ++i) {
        const auto& [used, region] = reader.operands[i];
        if (!node(used).is_fusible() || node(used).has_base() || reads_all_once(reader, i) != whole) continue;
        if (reader.is<kind::Update>() && first_updates_[used] != value) continue;
        try_to_merge({used, node(used).result.strides}, {value, region.strides}, node(used).size);
      }
    }
    if (reader.is<kind::Update>() && node(reader.base).is<kind::Update>() &&
        (tally_of(reader.base) + tally_of(value)).updates <= kMostUpdatesJoined) {
      const Dims& earlier = node(reader.base).extents;
      try_to_merge({reader.base, row_major(earlier)}, {value, row_major(reader.extents)}, num_points(earlier));
    }
  }

  void join_siblings() {
    std::vector<Traversal> last_reads(dataflow_.nodes.size());
    for (Value value = 0; value < dataflow_.size(); ++value) {
      const Node& reader = node(value);
      for (size_t i = 0; reader.is_fusible() && !reader.is<kind::Update>() && i < reader.operands.size(); ++i) {
        const auto& [used, region] = reader.operands[i];
        if (node(used).size == 1 || !reads_all_once(reader, i)) continue;
        const Traversal last = std::exchange(last_reads[used], {value, region.strides});
        if (last.value != kNoValue && value - last.value <= kSiblingWindow) {
          try_to_merge(last, last_reads[used], node(used).size);
        }
      }
    }
  }

  void try_to_merge(Traversal a, Traversal b, int64_t size) {
    if (node(a.value).device != node(b.value).device) return;
    if ((node(a.value).section != node(b.value).section) != crosses_sections_) return;
    // The survivor keeps the order of its loops, which matters to a scatter.
    const auto rank = [&](const Traversal& side) {
      return std::pair(tally_of(side.value).scatters, group_of(side).members.size());
    };
    if (rank(a) < rank(b)) std::swap(a, b);
    FusionGroup& survivor = group_of(a);
    FusionGroup& absorbed = group_of(b);
    if (&survivor == &absorbed) return;
    const Tally both = tally_of(a.value) + tally_of(b.value);
    const int32_t other_piece = std::min(tally_of(a.value).piece, tally_of(b.value).piece);
    if ((other_piece != kNoPiece && other_piece != both.piece) || both.last - both.first > reach_.most_barriers) return;
    const auto alignment = align(survivor.domain, over_domain(a), absorbed.domain, over_domain(b), size);
    if (!alignment) return;
    if (both.code_size > kMostCodeSize || survivor.members.size() + absorbed.members.size() > kMostNodes) {
      // Forward and backward are each a good kernel as they are.
      if (!crosses_sections_) too_large_.emplace_back(a.value, b.value);
      return;
    }
    if (!rules_.allow(survivor, absorbed, *alignment)) return;
    if (!order_.try_to_merge(order_.leader_of(a.value), order_.leader_of(b.value))) return;

    if (alignment->domain.extents.size() != survivor.domain.extents.size()) {
      for (GroupMember& member : survivor.members) member.axes = refine(member.axes, alignment->survivor);
    }
    survivor.domain = alignment->domain;
    for (const GroupMember& member : absorbed.members) {
      survivor.members.push_back({member.value, refine(member.axes, alignment->absorbed)});
    }
    absorbed = {};
    tally_of(a.value) = both;
  }

  Tally& tally_of(Value value) { return tallies_[order_.leader_of(value)]; }
  FusionGroup& group_of(const Traversal& traversal) { return groups_[order_.leader_of(traversal.value)]; }

  Dims over_domain(const Traversal& traversal) {
    const std::vector<GroupMember>& members = group_of(traversal).members;
    return along(std::ranges::find(members.rbegin(), members.rend(), traversal.value, &GroupMember::value)->axes,
                 traversal.strides);
  }

  const Dataflow& dataflow_;
  Reach reach_;
  std::vector<Value> first_updates_ = first_updates_of(dataflow_);
  GroupOrder order_;
  MergeRules rules_;
  std::vector<FusionGroup> groups_;  // These two are indexed by each group's leader.
  std::vector<Tally> tallies_;
  std::vector<std::pair<Value, Value>> too_large_;  // Nodes whose groups were not merged for their size.
  bool crosses_sections_ = false;
};

std::vector<FusionGroup> fuse_within(const Dataflow& dataflow, Reach reach) {
  std::vector<std::vector<Value>> chains;
  {
    Fuser greedy(dataflow, reach, {});
    greedy.run();
    chains = greedy.long_chains();
    if (chains.empty()) return greedy.finish();
  }
  Fuser in_pieces(dataflow, reach, cut_into_pieces(dataflow, chains));
  in_pieces.run();
  return in_pieces.finish();
}

}  // namespace

std::vector<FusionGroup> fuse(const Dataflow& dataflow) {
  std::vector<FusionGroup> best;
  double least = std::numeric_limits<double>::infinity();
  for (const Reach reach : kReaches) {
    std::vector<FusionGroup> groups = fuse_within(dataflow, reach);
    const double excess = excess_memory(dataflow, groups);
    if (excess == 0) return groups;
    if (excess >= least) continue;
    least = excess;
    best = std::move(groups);
  }
  return best;
}

}  // namespace astern::compiler
