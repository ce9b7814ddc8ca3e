// How operations appear in a signature.
#pragma once

#include "cache/signature.h"
#include "compiler/dataflow.h"

namespace astern::compiler {

/// Adds an entry with all that the operation holds. The caller may extend it. `field` describes it with
/// `describe_operation`.
void add_operation(cache::Signature& signature, const cache::Field& field, const Operation& operation, Device device);
std::string describe_operation(IntArrayRef words);

/// Adds all that the node holds.
void add_node(cache::Signature& signature, const Node& node);

}  // namespace astern::compiler
