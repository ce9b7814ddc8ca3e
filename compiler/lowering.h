// Turns groups of nodes into the work that a back end takes.
#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// One of a launch's buffers.
struct Access {
  Value value = kNoValue;  // None for an access that touches no memory.
  Region region = {};      // Over the launch's loops.
  bool is_write = false;
  bool is_exact = true;  // Whether each point touches just its element of the region, or might touch any.

  bool operator==(const Access&) const = default;
};

struct Launch {
  std::vector<Value> members;  // None if it is a copy that the memory plan needed.
  std::vector<Access> accesses;
  kernels::Work work;
  Device device = kCPU;
  std::optional<Device> source = {};  // Of a transfer, whose work only describes it.
};

/// One launch for each group, where a `kind::Result` goes with its call. A value is stored only if it is needed outside
/// its group. An update or a scatter writes only what it changes, so its buffer must already hold its base.
std::vector<Launch> lower(const Dataflow& dataflow, const std::vector<Group>& groups);

/// Copies all of one value's buffer to another's.
Launch lower_copy(const Dataflow& dataflow, Value from, Value to);

}  // namespace astern::compiler
