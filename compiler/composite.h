#pragma once

#include <vector>

#include "core/array.h"
#include "core/function_ref.h"

namespace astern::compiler {

using CompositeBody = FunctionRef<std::vector<Array>(ArrayRef<Array> inputs)>;

/// Gives what `body(inputs)` gives, but fused: eager softmax or an optimiser's update in one pass over memory. `body`
/// is traced once for each `key` and each set of input dtypes, devices and layouts, into a bounded cache that
/// `cache::stats()` does not count. So `key` must identify all else that `body` depends on.
///
/// Inputs may be undefined, and may be numbers, whose values are then free to change. `body` may write to its inputs,
/// and may return them or views of them. It is simply called if this thread is recording, if tracing it throws
/// `Untraceable`, or if an input that it writes overlaps another.
std::vector<Array> run_composite(IntArrayRef key, ArrayRef<Array> inputs, CompositeBody body);

}  // namespace astern::compiler
