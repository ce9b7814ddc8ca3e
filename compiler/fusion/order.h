#pragma once

#include <optional>
#include <vector>

#include "compiler/dataflow.h"

namespace astern::compiler {

/// An order in which groups of nodes can run, kept valid as they merge, after Pearce and Kelly: a change looks only at
/// what lies between the two groups. That search is bounded, so a change that is possible may still be refused.
///
/// At first each computed node is a group. A group is named by one of its nodes, its leader.
class GroupOrder {
 public:
  explicit GroupOrder(const Dataflow& dataflow);

  Value leader_of(Value value);

  /// Makes the group `first` run before `second`, unless `first` depends on `second`.
  void try_to_order(Value first, Value second);

  /// Makes `absorbed` part of `survivor`, unless a third group must run between them.
  bool try_to_merge(Value survivor, Value absorbed);

  /// The leaders, in order.
  std::vector<Value> leaders() const;

 private:
  using Edges = std::vector<std::vector<Value>>;
  using Groups = std::vector<Value>;

  void add_edge(Value from, Value to);
  std::optional<Groups> between(Value from, Value to, Edges& edges, bool may_touch);
  void rearrange(Groups ancestors, Value first, Value second, Groups descendants);
  bool bring_together(Value early, Value late, Value survivor);

  std::vector<Value> parents_;    // A union-find forest; `kNoValue` for nodes that are not computed.
  std::vector<Value> positions_;  // Each leader's position in the order.
  Edges before_;                  // Indexed by leader, as `after_` is. An edge may end at any node of a group.
  Edges after_;
  std::vector<int64_t> last_search_;
  int64_t searches_ = 0;
};

}  // namespace astern::compiler
