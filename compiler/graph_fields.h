// How a graph appears in a signature.
#pragma once

#include <vector>

#include "cache/signature.h"
#include "compiler/dataflow.h"
#include "compiler/graph.h"

namespace astern::compiler {

/// Adds all that the node holds.
void add_node(cache::Signature& signature, const Node& node);

/// Adds all that the segments hold.
void add_graph(cache::Signature& signature, const std::vector<Segment>& segments);

}  // namespace astern::compiler
