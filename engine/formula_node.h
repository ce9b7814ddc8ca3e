#pragma once

#include <memory>

#include "engine/differentiable.h"
#include "engine/node_impl.h"

namespace astern::engine {

/// The node of every built-in op, with an edge for each partial. `results` do not get it as their history yet.
std::shared_ptr<NodeImpl> make_formula_node(const char* name, TensorList results, ArrayRef<Partial> partials);

}  // namespace astern::engine
