// Dataflows in words. `%3` is a value, and `%3@4[6, 1]` is the region of it with that offset and those strides.
#pragma once

#include <string>

#include "compiler/memory/plan.h"

namespace astern::compiler {

/// Describes one node, such as "%3 = mul(%1, 2.5) : float32[4, 6]".
std::string describe(const Dataflow& dataflow, Value value);
/// Describes a node without its name and operands, such as "mul : float32[4, 6]".
std::string outline(std::string_view kind, ArrayRef<Attribute> attributes, Dtype dtype, IntArrayRef shape,
                    Device device);
/// Describes a launch, such as "loops [4, 6], reducing [1]".
std::string describe(const Launch& launch);

/// For each value, whether it gets a line of its own. An uninitialised value gets one only if it is used, and a
/// constant of one element is shown where it is used instead.
std::vector<bool> values_to_show(const Dataflow& dataflow);

/// Indented lines: one for each node and each result.
std::string listing(const Dataflow& dataflow);
/// The listing kernel by kernel, with where each value is stored.
std::string listing(const Dataflow& dataflow, const MemoryPlan& plan);

}  // namespace astern::compiler
