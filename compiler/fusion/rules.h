#pragma once

#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// Says whether two groups would make one correct and efficient kernel. It does not look at any other group.
class MergeRules {
 public:
  explicit MergeRules(const Dataflow& dataflow);

  bool allow(const FusionGroup& survivor, const FusionGroup& absorbed, const Alignment& alignment);

 private:
  struct Candidate {
    int64_t merge = -1;  // The other fields are valid only while this equals `merge_`.
    const GroupMember* member = nullptr;
    const Axes* refinement = nullptr;  // The member's side of the alignment.

    Axes axes() const { return refine(member->axes, *refinement); }
  };

  bool only_feeds(const Node& scatter, const FusionGroup& survivor, const FusionGroup& absorbed) const;
  bool loads_too_much(const FusionGroup& survivor, const FusionGroup& absorbed);
  bool can_use_other_side(const FusionGroup& side, const FusionGroup& other, const LoopDomain& domain);
  bool can_read(const Candidate& reader, size_t operand, const LoopDomain& domain) const;
  bool can_continue_chain(Value update, const FusionGroup& side, const FusionGroup& other) const;

  const Dataflow& dataflow_;
  std::vector<int> uses_;
  /// For each update, the first update of its chain. In a chain, each update is the only use of the one before.
  std::vector<Value> chains_;
  std::vector<Candidate> candidates_;
  std::vector<int64_t> last_loaded_;
  int64_t merge_ = 0;
};

}  // namespace astern::compiler
