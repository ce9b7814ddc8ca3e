// How elements are placed in memory, and the shape rules that all ops share.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/limits.h"
#include "core/small_vector.h"

namespace astern {

/// A set of dimensions, one bit each.
using DimSet = uint64_t;
constexpr bool contains(DimSet set, size_t dim) { return (set >> dim & 1) != 0; }

/// Element `i` is at `offset + sum(i[d] * strides[d])`, counted in elements. No stride is negative.
struct Layout {
  Dims sizes;
  Dims strides;
  int64_t offset = 0;

  /// Returns the row-major layout. Throws if `sizes` is no valid shape.
  static Layout contiguous(IntArrayRef sizes);
  /// Returns a dense layout whose dimensions lie in memory in the same order as those of the `models`. Each model holds
  /// one stride for each of `sizes`. Where models disagree the earlier one decides, and a zero stride is ignored.
  static Layout ordered_like(IntArrayRef sizes, ArrayRef<IntArrayRef> models);

  int64_t dim() const { return static_cast<int64_t>(sizes.size()); }
  int64_t numel() const {
    int64_t count = 1;
    for (const int64_t size : sizes) count *= size;
    return count;
  }
  /// The number of elements from the first to the last, gaps included.
  int64_t span() const {
    int64_t last = 0;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (sizes[d] == 0) return 0;
      last += (sizes[d] - 1) * strides[d];
    }
    return last + 1;
  }
  bool is_contiguous() const;
  /// Whether it is contiguous after some permutation.
  bool is_dense() const;
  /// False only if no two indices can share an element.
  bool may_overlap_itself() const;
  /// The layout of a clone: the same strides if it is dense, and otherwise the same order.
  Layout densified() const;

  bool operator==(const Layout&) const = default;
};

/// The product of `sizes`. Throws, naming `op`, if one is negative or the shape is past the limits.
int64_t checked_numel(IntArrayRef sizes, std::string_view op);

/// The shape to which both broadcast. Throws, naming `op`, if there is none.
Dims broadcast_sizes(IntArrayRef a, IntArrayRef b, std::string_view op);
bool broadcasts_to(IntArrayRef from, IntArrayRef to);
/// The strides with which `layout` is read when it is broadcast to `sizes`.
Dims broadcast_strides(const Layout& layout, IntArrayRef sizes);

/// Counts a negative `dim` from the end. A 0-dim tensor takes 0 and -1. Throws, naming `op`, if it is out of range.
int64_t wrap_dim(int64_t dim, IntArrayRef sizes, std::string_view op);

}  // namespace astern
