#pragma once

#include <vector>

#include "compiler/indexing.h"

namespace astern::compiler {

/// The loops of a kernel. None has an extent of 1.
struct Loops {
  Dims extents;
  DimSet reduced = 0;
};

struct Member {
  Value value;
  /// Where each loop of the domain runs in the node's extents. The node has a point for each point of the domain, or
  /// else one for each row, and then no axis for the reduced loops.
  Axes axes;

  Region over_domain(const Region& region) const { return {region.offset, along(axes, region.strides)}; }
};

/// The nodes that one kernel computes. A member that uses another reads just the element made at that point.
struct Group {
  Loops domain;
  std::vector<Member> members;
};

Group group_of_one(const Dataflow& dataflow, Value value);

/// One domain that serves two groups.
struct Alignment {
  Loops domain;
  Axes host;   // Where its loops run in the first group's domain,
  Axes guest;  // and in the second's.
};

/// Finds the domain in which two groups meet each element of a buffer of `size` together, given the strides at which
/// they go through it. This is what fuses through transposes and reshapes. There is none unless each group goes through
/// the whole buffer, repeating itself only along loops that are reduced, and both can share one set of those.
std::optional<Alignment> align(const Loops& host, const Dims& host_strides, const Loops& guest,
                               const Dims& guest_strides, int64_t size);

/// `axes`, which map an old domain to a node's extents, for the domain that `refinement` maps to the old one.
Axes refine(const Axes& axes, const Axes& refinement);

}  // namespace astern::compiler
