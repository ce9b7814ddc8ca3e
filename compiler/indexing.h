// Arithmetic on strided regions, which the passes share.
#pragma once

#include <optional>

#include "compiler/dataflow.h"

namespace astern::compiler {

int64_t last_element(IntArrayRef extents, const Region& region);

/// Whether every point has the same element.
bool is_uniform(const Region& region);

/// Whether the region has each element of a buffer of `size` exactly once.
bool covers_once(IntArrayRef extents, const Region& region, int64_t size);

/// Returns true only if the two regions provably share no element.
bool are_disjoint(IntArrayRef a_extents, const Region& a, IntArrayRef b_extents, const Region& b);

/// The dimensions in the set, in ascending order.
Dims as_list(DimSet set);

/// One dimension of a new index space: a step along it is `scale` steps along dimension `dim` of an old one.
struct Axis {
  int64_t dim;
  int64_t scale;
};
inline constexpr Axis kNoAxis = {0, 0};
using Axes = SmallVector<Axis, 5>;

/// The dimensions that have more than one point.
Axes moving_axes(IntArrayRef extents);
/// The dimensions that have more than one point, from the largest stride to the smallest.
Axes memory_order(IntArrayRef extents, IntArrayRef strides);

/// Converts strides, or a set of dimensions, from the old index space to the new one that `axes` describe.
Dims along(const Axes& axes, IntArrayRef strides);
DimSet along(const Axes& axes, DimSet dims);

/// Gives the node a new index space, which must have the same points.
void reindex(Node& node, const Dims& extents, const Axes& axes);

/// Drops a loop's dimensions of extent 1, and joins neighbouring dimensions that every access can treat as one.
void coalesce(Node& node);

/// Which point of a writer wrote the element that each point of a reader reads.
struct IndexMap {
  Dims extents;  // The reader's extents, split as far as is needed to make the map affine.
  Axes reader;
  Axes writer;
  Dims origin;  // The writer's point that corresponds to the reader's first point.

  /// Converts a region over the writer's extents to the same elements over `extents`.
  Region compose(const Region& region) const;
};

/// Returns nothing if the map is not affine, or if an element that is read is not written. The strides of `written`
/// must be in descending order.
std::optional<IndexMap> trace_read(IntArrayRef reader, const Region& read, IntArrayRef writer, const Region& written);

}  // namespace astern::compiler
