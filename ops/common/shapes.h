// Layout arithmetic that several families of ops share.
#pragma once

#include <string_view>

#include "core/check.h"
#include "ops/common/prelude.h"

namespace astern::ops {

/// Like `wrap_dim`, but it also throws for a 0-dim tensor, for an op that needs the dimension to exist.
int64_t existing_dim(int64_t dim, IntArrayRef sizes, std::string_view op);
/// Like `wrap_dim`, for the position at which a new dimension is to be inserted.
int64_t new_dim(int64_t dim, IntArrayRef sizes, std::string_view op);
/// Converts `dims` to a set. Throws, naming `op`, if a dimension is out of range or repeated.
DimSet dim_set(IntArrayRef dims, IntArrayRef sizes, std::string_view op);

// These five functions do not check their arguments.
Layout narrowed(Layout layout, int64_t dim, int64_t start, int64_t length);
Layout selected(Layout layout, int64_t dim, int64_t index);
Layout unsqueezed(Layout layout, int64_t dim);
Layout permuted(const Layout& layout, IntArrayRef order);
Layout without_dims(const Layout& layout, DimSet dims);

/// The shape of a vector that lies along `dim` when it is broadcast to `sizes`.
Dims sizes_along(IntArrayRef sizes, int64_t dim);
/// The indices 0, 1, 2 and so on of dimension `dim`, in the shape `sizes_along(sizes, dim)`.
Tensor positions_along(IntArrayRef sizes, int64_t dim, Device device);

/// Channels-last if `layout`'s dimensions lie in that order in memory, gaps or not, and otherwise contiguous.
MemoryFormat format_of(const Layout& layout);

/// `prim::gather`, into an array with the dense layout `result`.
Array gather_as(Layout result, const Array& source, const Layout& origin, const Array& offsets);

/// A contiguous copy.
Array packed(const Array& array);
/// The elements of a contiguous array in another shape.
Array reshaped(const Array& array, IntArrayRef sizes);
/// Reshapes a contiguous tensor that nothing else holds or has saved. The result therefore need not be tracked as a
/// view, and stays cheap to change in place.
Tensor reshape_temporary(const Tensor& temporary, IntArrayRef sizes);

}  // namespace astern::ops
