// What the user calls a tensor, such as "fc1.weight". Only messages use it.
#pragma once

#include <string>

#include "astern/engine/node.h"
#include "astern/engine/tensor.h"

namespace astern::engine {

/// These two are thread-safe, and take an undefined tensor as one that has no name.
void set_name(const Tensor& tensor, std::string name);
std::string name_of(const Tensor& tensor);

/// The name of the leaf to which the edge leads, directly or through one op, such as a transpose. Empty if there is
/// none.
std::string name_behind(const autograd::Edge& edge);

/// The name of the node's own leaf, or else, of the named leaves behind its edges, the name of the one whose edge has
/// the most dimensions.
std::string name_of(const autograd::Node& node);

}  // namespace astern::engine
