// Turns groups of nodes into the work that a back end takes.
#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/group.h"

namespace astern::compiler {

/// One of a launch's buffers.
struct BufferAccess {
  Value value = kNoValue;  // `kNoValue` for an access that touches no memory.
  Region region = {};      // Over the launch's loops.
  bool is_write = false;
  /// True if each point touches just its own element of the region; false if it might touch any element.
  bool is_exact = true;

  bool operator==(const BufferAccess&) const = default;
};

struct Launch {
  std::vector<Value> members;  // The nodes that it computes; empty for a copy that the memory plan added.
  std::vector<BufferAccess> accesses;
  kernels::Work work;
  Device device = kCPU;
  /// Set only for a transfer: the device that it copies from. `work` then only describes the transfer, and is not run.
  std::optional<Device> source = {};
};

/// Makes one launch for each group, except that a `kind::Result` joins the launch of its library call. A value is
/// stored only if it is needed outside its group. An update or a scatter writes only what it changes, so its buffer
/// must already hold its base.
std::vector<Launch> lower(const Dataflow& dataflow, const std::vector<FusionGroup>& groups);

/// Copies all of one value's buffer to another's.
Launch lower_copy(const Dataflow& dataflow, Value from, Value to);

}  // namespace astern::compiler
