#pragma once

#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// Says whether two groups would make one correct and efficient kernel. It does not look at any other group.
class MergeRules {
 public:
  explicit MergeRules(const Dataflow& dataflow);

  bool allow(const Group& host, const Group& guest, const Alignment& alignment);

 private:
  struct Candidate {
    int64_t merge = -1;  // The merge for which the rest is valid.
    const Member* member = nullptr;
    const Axes* refinement = nullptr;  // The member's side of the alignment.

    Axes axes() const { return refine(member->axes, *refinement); }
  };

  bool loads_too_much(const Group& host, const Group& guest);
  bool can_use_other_side(const Group& side, const Group& other, const Loops& domain);
  bool can_read(const Candidate& reader, size_t operand, const Loops& domain) const;
  bool can_continue_chain(Value update, const Group& side, const Group& other) const;

  const Dataflow& dataflow_;
  std::vector<Value> chains_;  // Updates share one if each is the only use of the one before.
  std::vector<Candidate> candidates_;
  std::vector<int64_t> last_loaded_;
  int64_t merge_ = 0;
};

}  // namespace astern::compiler
