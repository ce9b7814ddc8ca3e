#include "compiler/indexing.h"

#include <algorithm>

namespace astern::compiler {
namespace {

template <class Visit>
void for_each_strides(Node& node, const Visit& visit) {
  for (Operand& operand : node.operands) visit(operand.region.strides);
  visit(node.result.strides);
  if (auto* positions = std::get_if<kind::Positions>(&node.kind)) visit(positions->steps);
}

struct Interval {
  int64_t first;
  int64_t last;

  bool is_apart_from(const Interval& other) const { return last < other.first || other.last < first; }
};

// The columns that a region has, if the buffer is seen as rows of `width`. The interval goes past `width` if the region
// wraps around.
Interval columns(IntArrayRef extents, const Region& region, int64_t width) {
  Interval interval{region.offset % width, region.offset % width};
  for (size_t d = 0; d < extents.size(); ++d) interval.last += (extents[d] - 1) * (region.strides[d] % width);
  return interval;
}

// Adds one of the reader's dimensions to `map`, innermost piece first, cut wherever it runs off a writer's dimension.
bool trace_dim(IndexMap& map, int64_t dim, int64_t extent, int64_t stride, IntArrayRef writer, const Region& written) {
  for (int64_t scale = 1; scale < extent;) {
    int64_t piece = extent / scale;
    Axis axis = kNoAxis;
    if (const int64_t step = stride * scale; step != 0) {
      const auto* found = std::ranges::find_if(written.strides, [&](int64_t unit) { return unit <= step; });
      if (found == written.strides.end() || step % *found != 0) return false;
      axis = {found - written.strides.begin(), step / *found};
      const int64_t room = (writer[axis.dim] + axis.scale - 1) / axis.scale;
      if (piece > room && (room == 1 || piece % room != 0)) return false;
      piece = std::min(piece, room);
    }
    map.extents.insert_at(0, piece);
    map.reader.insert_at(0, {dim, scale});
    map.writer.insert_at(0, axis);
    scale *= piece;
  }
  return true;
}

}  // namespace

int64_t last_element(IntArrayRef extents, const Region& region) {
  int64_t last = region.offset;
  for (size_t d = 0; d < extents.size(); ++d) last += (extents[d] - 1) * region.strides[d];
  return last;
}

bool is_uniform(const Region& region) {
  return std::ranges::all_of(region.strides, [](int64_t stride) { return stride == 0; });
}

bool covers_once(IntArrayRef extents, const Region& region, int64_t size) {
  return region.offset == 0 && num_points(extents) == size && Layout{extents, region.strides}.is_dense();
}

bool are_disjoint(IntArrayRef a_extents, const Region& a, IntArrayRef b_extents, const Region& b) {
  if (Interval{a.offset, last_element(a_extents, a)}.is_apart_from({b.offset, last_element(b_extents, b)})) return true;
  return std::ranges::any_of(a.strides, [&](int64_t width) {
    if (width == 0) return false;
    const Interval in_a = columns(a_extents, a, width);
    const Interval in_b = columns(b_extents, b, width);
    return in_a.last < width && in_b.last < width && in_a.is_apart_from(in_b);
  });
}

Dims as_list(DimSet set) {
  Dims dims;
  for (int64_t d = 0; d < kMostDimensions; ++d) {
    if (contains(set, d)) dims.push_back(d);
  }
  return dims;
}

Axes moving_axes(IntArrayRef extents) {
  Axes axes;
  for (int64_t d = 0; d < std::ssize(extents); ++d) {
    if (extents[d] > 1) axes.push_back({d, 1});
  }
  return axes;
}

Axes memory_order(IntArrayRef extents, IntArrayRef strides) {
  Axes order = moving_axes(extents);
  std::ranges::sort(order, std::greater(), [&](const Axis& axis) { return strides[axis.dim]; });
  return order;
}

Dims along(const Axes& axes, IntArrayRef strides) {
  Dims result;
  for (const Axis& axis : axes) result.push_back(axis.scale == 0 ? 0 : strides[axis.dim] * axis.scale);
  return result;
}

DimSet along(const Axes& axes, DimSet dims) {
  DimSet result = 0;
  for (size_t d = 0; d < axes.size(); ++d) {
    if (axes[d].scale != 0 && contains(dims, axes[d].dim)) result |= DimSet{1} << d;
  }
  return result;
}

void reindex(Node& node, const Dims& extents, const Axes& axes) {
  for_each_strides(node, [&](Dims& strides) { strides = along(axes, strides); });
  if (auto* reduce = std::get_if<kind::Reduce>(&node.kind)) reduce->dims = along(axes, reduce->dims);
  node.extents = extents;
}

void coalesce(Node& node) {
  if (node.is_library_call()) return;
  Dims extents;
  Axes axes;
  const auto continues_last = [&](int64_t d) {
    const int64_t outer = axes.back().dim;
    bool joins = contains(node.reduced(), outer) == contains(node.reduced(), d);
    for_each_strides(node, [&](const Dims& strides) { joins &= strides[outer] == strides[d] * node.extents[d]; });
    return joins;
  };
  for (const Axis& axis : moving_axes(node.extents)) {
    const int64_t d = axis.dim;
    if (!axes.empty() && continues_last(d)) {
      extents.back() *= node.extents[d];
      axes.back().dim = d;
    } else {
      extents.push_back(node.extents[d]);
      axes.push_back(axis);
    }
  }
  if (extents.size() != node.extents.size()) reindex(node, extents, axes);
}

Region IndexMap::compose(const Region& region) const {
  Region result{region.offset, along(writer, region.strides)};
  for (size_t d = 0; d < origin.size(); ++d) result.offset += origin[d] * region.strides[d];
  return result;
}

std::optional<IndexMap> trace_read(IntArrayRef reader, const Region& read, IntArrayRef writer, const Region& written) {
  IndexMap map;
  int64_t rest = read.offset - written.offset;
  if (rest < 0) return std::nullopt;
  for (const int64_t unit : written.strides) {
    map.origin.push_back(rest / unit);
    rest %= unit;
  }
  if (rest != 0) return std::nullopt;
  for (int64_t d = std::ssize(reader) - 1; d >= 0; --d) {
    if (!trace_dim(map, d, reader[d], read.strides[d], writer, written)) return std::nullopt;
  }

  Dims last = map.origin;
  for (size_t d = 0; d < map.extents.size(); ++d) {
    if (map.writer[d].scale != 0) last[map.writer[d].dim] += (map.extents[d] - 1) * map.writer[d].scale;
  }
  if (!std::ranges::equal(last, writer, std::less())) return std::nullopt;
  return map;
}

}  // namespace astern::compiler
