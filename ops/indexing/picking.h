// The one mechanism behind every op that takes index tensors.
#pragma once

#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "dispatch/prim.h"
#include "ops/common/vocabulary.h"

namespace astern::ops {

/// Some elements of a tensor, arranged in a shape of their own. It holds for any layout of that tensor.
struct Selection {
  /// Stands in `axes` for a dimension along which only indices vary.
  static constexpr int64_t kIndexed = -1;

  struct Index {
    int64_t dim;      // Of the tensor.
    Array positions;  // From `checked_indices`. They broadcast to `sizes`.
  };

  Dims sizes;
  Dims axes;  // For each of `sizes`, the tensor's dimension that it runs along.
  std::vector<Index> indices;
  bool keeps_order = false;  // Whether results follow the tensor's order in memory, rather than being contiguous.
};

/// Throws, naming `op`, unless the tensor is int64 or int32.
const Array& index_array(const Tensor& index, std::string_view op);

/// The dimension into which an op's indices point.
struct IndexedDim {
  std::string_view op;
  IntArrayRef sizes;
  int64_t dim;
};

/// Runs `check`. A kernel's error tells only the index and its bound, so this adds the op and the shape.
void explain_bad_index(const IndexedDim& indexed, FunctionRef<void()> check);

/// The indices as int64 within the dimension, by `Op::kCheckIndex` or `Op::kWrapIndex`, which throw on any other. A
/// 0-dim tensor has one element.
Array checked_indices(Op check, const Array& indices, const IndexedDim& indexed);

/// Throws `complaint` unless every element of the bool tensor is true. A kernel checks that, so it can be compiled; the
/// program then reports a bad index instead.
void require_all(const Tensor& condition, std::string_view complaint);

/// The selected elements, with a node named `name`.
Tensor read(const char* name, const Tensor& x, const Selection& selection);

/// The same for rows of a matrix, where the gradient may leave out one row, and may be divided by each row's uses.
Tensor read_rows(const char* name, const Tensor& x, const Selection& selection, int64_t frozen_row, bool by_frequency);

/// A copy of `x` in which the selected elements are replaced by `values`, or have them added. Those have `x`'s dtype
/// and broadcast to the selection. As in LibTorch, a value that a later one replaces still gets that place's gradient.
Tensor write(const char* name, const Tensor& x, const Selection& selection, const Tensor& values, prim::Scatter mode);
Tensor write(const char* name, const Tensor& x, const Selection& selection, const Scalar& value);

/// The same, in place.
Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Tensor& values, prim::Scatter mode);
Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Scalar& value);

/// A copy of `x` with `value` wherever `mask` is true; both broadcast to it. Unlike a selection
/// by a mask, it reads nothing on the host, so it can be compiled.
Tensor write_masked(const char* name, const Tensor& x, const Tensor& mask, const Tensor& value);

/// Throws, naming `op`, unless `values` has `x`'s dtype.
void check_values_dtype(const Tensor& x, const Tensor& values, std::string_view op);

}  // namespace astern::ops
