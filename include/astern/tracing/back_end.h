// Running a Graph's segments with code of your own. docs/back-ends.md is the manual.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "astern/compiler/compiler.h"
#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Computes one `ir::Segment`. It gets a tensor for each of the segment's `inputs`, and returns one for each of its
/// `results`. Each has one dimension, and the size, dtype and device of its `ir::Value`.
///
/// The inputs are lent for the call, and must not be changed. It runs with grad mode off, perhaps on several threads at
/// once. What it throws reaches the caller of the compiled code, and no input has been written by then.
using SegmentFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

/// What a `Compiler` returns to have its own functions run. There is one for each of `graph.segments()`, and an empty
/// one leaves that segment to the native compiler. Throws if there are more or fewer. The library makes the calls
/// between the segments, and a run throws if a function returns the wrong number of results, or one that does not fit.
///
/// A plug-in that a function comes from stays loaded until the program has left the cache.
std::shared_ptr<const Program> make_program(const Graph& graph, std::vector<SegmentFunction> functions);

}  // namespace astern
#pragma GCC visibility pop
