#include "compiler/fusion/fusion.h"

#include <algorithm>
#include <utility>

#include "compiler/fusion/order.h"
#include "compiler/fusion/rules.h"

namespace astern::compiler {
namespace {

// Nodes that merely read the same array are fused only if they are this close, since one of them has to move.
constexpr Value kSiblingWindow = 64;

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

bool reduces_rows(const Node& node) { return node.reduced() == DimSet{1} << (node.extents.size() - 1); }

class Fuser {
 public:
  explicit Fuser(const Dataflow& dataflow) : dataflow_(dataflow), order_(dataflow), rules_(dataflow) {
    groups_.resize(dataflow.nodes.size());
    for (Value value = 0; value < dataflow.size(); ++value) {
      if (node(value).is_computed()) groups_[value] = group_of_one(dataflow, value);
    }
  }

  std::vector<FusionGroup> run() {
    put_readers_before_overwriters();
    // A kernel has one set of reduced loops. Reductions over the last dimension are fused first, since more can be
    // fused around them.
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (node(value).reduced() == 0 || reduces_rows(node(value))) join_producers(value);
    }
    for (Value value = 0; value < dataflow_.size(); ++value) join_producers(value);
    join_siblings();
    // Fusion across sections comes last. Otherwise the start of a derivative, which needs only forward values, would
    // join the forward kernel and be stored.
    crosses_sections_ = true;
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (node(value).section > 0) join_producers(value);
    }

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
    if (!reader.is_fusible()) return;
    // A broadcast does not determine how the repeating loops line up, so operands that are read exactly once, which do,
    // are merged first.
    for (const bool whole : {true, false}) {
      for (size_t i = 0; i < reader.operands.size(); ++i) {
        const auto& [used, region] = reader.operands[i];
        if (!node(used).is_fusible() || node(used).has_base() || reads_all_once(reader, i) != whole) continue;
        try_to_merge({used, node(used).result.strides}, {value, region.strides}, node(used).size);
      }
    }
    if (reader.has_base() && node(reader.base).is<kind::Update>()) {
      const Dims& earlier = node(reader.base).extents;
      try_to_merge({reader.base, row_major(earlier)}, {value, row_major(reader.extents)}, num_points(earlier));
    }
  }

  void join_siblings() {
    std::vector<Traversal> last_reads(dataflow_.nodes.size());
    for (Value value = 0; value < dataflow_.size(); ++value) {
      const Node& reader = node(value);
      for (size_t i = 0; reader.is_fusible() && i < reader.operands.size(); ++i) {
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
    if (group_of(a).members.size() < group_of(b).members.size()) std::swap(a, b);
    FusionGroup& survivor = group_of(a);
    FusionGroup& absorbed = group_of(b);
    if (&survivor == &absorbed) return;
    const auto alignment = align(survivor.domain, over_domain(a), absorbed.domain, over_domain(b), size);
    if (!alignment || !rules_.allow(survivor, absorbed, *alignment)) return;
    if (!order_.try_to_merge(order_.leader_of(a.value), order_.leader_of(b.value))) return;

    if (alignment->domain.extents.size() != survivor.domain.extents.size()) {
      for (GroupMember& member : survivor.members) member.axes = refine(member.axes, alignment->survivor);
    }
    survivor.domain = alignment->domain;
    for (const GroupMember& member : absorbed.members) {
      survivor.members.push_back({member.value, refine(member.axes, alignment->absorbed)});
    }
    absorbed = {};
  }

  FusionGroup& group_of(const Traversal& traversal) { return groups_[order_.leader_of(traversal.value)]; }

  Dims over_domain(const Traversal& traversal) {
    const std::vector<GroupMember>& members = group_of(traversal).members;
    return along(std::ranges::find(members.rbegin(), members.rend(), traversal.value, &GroupMember::value)->axes,
                 traversal.strides);
  }

  const Dataflow& dataflow_;
  GroupOrder order_;
  MergeRules rules_;
  std::vector<FusionGroup> groups_;  // Indexed by each group's leader.
  bool crosses_sections_ = false;
};

}  // namespace

std::vector<FusionGroup> fuse(const Dataflow& dataflow) { return Fuser(dataflow).run(); }

}  // namespace astern::compiler
