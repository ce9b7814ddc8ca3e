// A fusion group is a set of nodes that become one kernel, and its domain is that kernel's loops. A row is the set of
// points that differ only along the reduced loops. When two groups merge, the survivor takes in the members of the
// absorbed group.
#pragma once

#include <vector>

#include "compiler/indexing.h"

namespace astern::compiler {

/// The loops of a kernel. No loop has an extent of 1.
struct LoopDomain {
  Dims extents;
  DimSet reduced = 0;
};

struct GroupMember {
  Value value;
  /// Where each loop of the domain runs in the node's extents. The node has either one point for each point of the
  /// domain, or one point for each row. In the second case it has no axis for the reduced loops.
  Axes axes;

  Region over_domain(const Region& region) const { return {region.offset, along(axes, region.strides)}; }
};

/// The nodes that one kernel computes. A member that uses another reads just the element made at that point.
struct FusionGroup {
  LoopDomain domain;
  std::vector<GroupMember> members;
};

FusionGroup group_of_one(const Dataflow& dataflow, Value value);

/// One domain that serves two groups.
struct Alignment {
  LoopDomain domain;
  Axes survivor;  // Where the domain's loops run in the surviving group's old domain.
  Axes absorbed;  // Where they run in the absorbed group's old domain.
};

/// Finds the domain in which two groups meet each element of a buffer of `size` together, given the strides at which
/// they go through it. This is what fuses through transposes and reshapes. Such a domain exists only if each group goes
/// through the whole buffer, repeating itself only along reduced loops, and both groups can share one set of reduced
/// loops.
std::optional<Alignment> align(const LoopDomain& survivor, const Dims& survivor_strides, const LoopDomain& absorbed,
                               const Dims& absorbed_strides, int64_t size);

/// Composes two maps. `refinement` maps a new domain to an old one, and `axes` map the old domain to a node's extents.
/// The result maps the new domain to those extents.
Axes refine(const Axes& axes, const Axes& refinement);

}  // namespace astern::compiler
