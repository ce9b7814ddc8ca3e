// Layout arithmetic that several families of ops share.
#pragma once

#include <string_view>

#include "core/check.h"
#include "ops/common/vocabulary.h"

namespace astern::ops {

/// As `wrap_dim`, for an op that needs the dimension to exist.
int64_t existing_dim(int64_t dim, IntArrayRef sizes, std::string_view op);
/// The same for a dimension that is about to be added.
int64_t new_dim(int64_t dim, IntArrayRef sizes, std::string_view op);
/// Throws, naming `op`, if one is out of range or repeated.
DimSet dim_set(IntArrayRef dims, IntArrayRef sizes, std::string_view op);

// These five check nothing.
Layout narrowed(Layout layout, int64_t dim, int64_t start, int64_t length);
Layout selected(Layout layout, int64_t dim, int64_t index);
Layout unsqueezed(Layout layout, int64_t dim);
Layout permuted(const Layout& layout, IntArrayRef order);
Layout without_dims(const Layout& layout, DimSet dims);

/// The shape of a vector that lies along `dim` when it is broadcast to `sizes`.
Dims sizes_along(IntArrayRef sizes, int64_t dim);
/// 0, 1, 2 and so on, in that shape.
Tensor positions_along(IntArrayRef sizes, int64_t dim, Device device);

/// Channels-last if `layout`'s dimensions lie in that order in memory, gaps or not, and otherwise contiguous.
MemoryFormat format_of(const Layout& layout);

/// `prim::gather`, into an array with the dense layout `result`.
Array gather_as(Layout result, const Array& source, const Layout& origin, const Array& offsets);

/// A contiguous copy.
Array packed(const Array& array);
/// The elements of a contiguous array in another shape.
Array reshaped(const Array& array, IntArrayRef sizes);
/// The same for a tensor that nothing else holds or has saved. So the result need not count as a view, and stays cheap
/// to change in place.
Tensor reshape_temporary(const Tensor& temporary, IntArrayRef sizes);

}  // namespace astern::ops
