// The gathers and scatters behind every op that takes index tensors. An op describes the elements that it touches as a
// `Selection`, and passes that to `read` or `write`.
#pragma once

#include <string_view>
#include <vector>

#include "core/check.h"
#include "core/function_ref.h"
#include "dispatch/prim.h"
#include "ops/common/prelude.h"

namespace astern::ops {

/// Some elements of a tensor, arranged in a shape of their own. A selection does not depend on that tensor's layout.
struct Selection {
  /// The entry of `axes` for a dimension of the selection along which only the index tensors vary.
  static constexpr int64_t kIndexed = -1;

  struct Index {
    int64_t dim;      // The tensor's dimension that is indexed.
    Array positions;  // Indices from `checked_indices`, which broadcast to `sizes`.
  };

  Dims sizes;
  Dims axes;  // For each of `sizes`, the tensor's dimension that it runs along. None is there twice, or is indexed too.
  std::vector<Index> indices;
  bool keeps_order = false;  // Whether results follow the tensor's order in memory, rather than being contiguous.
};

/// Returns the array of an index tensor. Throws, naming `op`, unless it is int64 or int32.
const Array& index_array(const Tensor& index, std::string_view op);

/// The dimension into which an op's indices point.
struct IndexedDim {
  std::string_view op;
  IntArrayRef sizes;
  int64_t dim;
};

/// Runs `check`. A kernel's error tells only the index and its bound, so this adds the op and the shape.
void explain_bad_index(const IndexedDim& indexed, FunctionRef<void()> check);

/// Returns the indices as int64 values that lie within the dimension. `check` is `Op::kCheckIndex` or `Op::kWrapIndex`,
/// and an index that it rejects causes an error. A 0-dim tensor counts as having one element.
Array checked_indices(Op check, const Array& indices, const IndexedDim& indexed);

/// Whether every element of the bool tensor is true. The check runs in a kernel, so it can be compiled. A compiled
/// program reports a bad index instead.
bool passes_check(const Tensor& condition);

/// Throws the complaint unless the condition passes that check.
template <class... Args>
void require_all(const Tensor& condition, fmt::format_string<const Args&...> complaint, const Args&... args) {
  if (!passes_check(condition)) fail(complaint, args...);
}

/// The selected elements, with a node named `name`.
Tensor read(const char* name, const Tensor& x, const Selection& selection);

/// Like `read`, for rows of a matrix. The row `frozen_row` gets no gradient, unless it is negative. With
/// `by_frequency`, each row's gradient is divided by the number of times that the row was selected.
Tensor read_rows(const char* name, const Tensor& x, const Selection& selection, int64_t frozen_row, bool by_frequency);

/// A copy of `x` in which the selected elements are replaced by `values`, or have them added; no other mode is allowed.
/// `values` must have `x`'s dtype and broadcast to the selection. As in LibTorch, a value that is overwritten by a
/// later one still gets that element's gradient.
Tensor write(const char* name, const Tensor& x, const Selection& selection, const Tensor& values, prim::Scatter mode);
Tensor write(const char* name, const Tensor& x, const Selection& selection, const Scalar& value);

/// The value alone, for an op with a derivative of its own. Unless `start` is undefined, it first replaces the selected
/// elements.
Array combined_copy(const Tensor& x, const Selection& selection, const Tensor& start, const Tensor& values,
                    prim::Scatter mode);

/// Like `write`, but changes `x` in place.
Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Tensor& values, prim::Scatter mode);
Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Scalar& value);

/// A copy of `x` with `value` wherever `mask` is true; both broadcast to `x`. Unlike a selection by a mask, it reads
/// nothing on the host, so it can be compiled.
Tensor write_masked(const char* name, const Tensor& x, const Tensor& mask, const Tensor& value);

/// Throws, naming `op`, unless `values` has `x`'s dtype.
void check_values_dtype(const Tensor& x, const Tensor& values, std::string_view op);

}  // namespace astern::ops
