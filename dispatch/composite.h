// A composite is a few primitives that run as one small cached program: eager softmax, or an optimiser's update, in one
// pass over memory. Its body is traced once for each key and each set of input dtypes, devices and layouts. So the key
// must identify all else that the body depends on. The cache is bounded, and `cache::stats()` does not count it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compiler/runtime/rows.h"
#include "core/array.h"
#include "core/function_ref.h"
#include "dispatch/subprogram.h"

namespace astern::dispatch {

/// Inputs may be undefined, and may be numbers, whose values are then free to change. The body may write to its inputs,
/// and may return them or views of them.
using CompositeBody = FunctionRef<std::vector<Array>(ArrayRef<Array> inputs)>;

/// Gives what `body(inputs)` gives. The body is simply called if this thread is recording, if tracing it throws
/// `Untraceable`, or if an input that it writes overlaps another.
std::vector<Array> run_composite(IntArrayRef key, ArrayRef<Array> inputs, CompositeBody body);

/// Describes one input or result of a batched composite, which is alike in all of its calls.
struct Column {
  enum class Shape : uint8_t { kAbsent, kSingle, kFlat };  // Undefined, one element, or as many as the call's length.

  Shape shape;
  Dtype dtype;
  Device device;
};

/// A composite that serves many calls with one launch. The kernel's table has a row for each call: the addresses of the
/// inputs that are not absent, and then the result's.
struct BatchedComposite {
  std::shared_ptr<const compiler::RowKernel> kernel;  // Null if the body's work is not one loop.
  std::optional<Column> result;
};

/// The body is traced on one-dimensional arrays, so it must treat every length alike. It returns one new array or none.
BatchedComposite find_batched(IntArrayRef key, ArrayRef<Column> columns, CompositeBody body);

/// One call of a batched composite that has a kernel, in the form that a tape takes. Its arguments are a row of the
/// table, without the result. The key must determine the columns.
std::shared_ptr<const Subprogram> find_row(IntArrayRef key, ArrayRef<Column> columns, int64_t length,
                                           CompositeBody body);

}  // namespace astern::dispatch
