#include "ops/common/shapes.h"

#include <numeric>
#include <utility>

#include "dispatch/prim.h"
#include "engine/differentiable.h"

namespace astern::ops {
namespace {

// The offset is clamped so that repeated views cannot overflow it. Only an empty view can start past the limit, and it
// reads nothing there.
void advance(Layout& layout, int64_t dim, int64_t count) {
  layout.offset = std::min(layout.offset + count * layout.strides[dim], kMostElements);
}

}  // namespace

int64_t existing_dim(int64_t dim, IntArrayRef sizes, std::string_view op) {
  if (sizes.empty()) fail("{}: a 0-dim tensor has no dimension {}", op, dim);
  return wrap_dim(dim, sizes, op);
}

int64_t new_dim(int64_t dim, IntArrayRef sizes, std::string_view op) {
  const int64_t rank = std::ssize(sizes) + 1;
  if (rank > kMostDimensions) fail("{}: {} dimensions are too many; the limit is {}", op, rank, kMostDimensions);
  if (dim < -rank || dim >= rank) {
    fail("{}: cannot add dimension {} to shape {}; expected {} to {}", op, dim, sizes, -rank, rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

DimSet dim_set(IntArrayRef dims, IntArrayRef sizes, std::string_view op) {
  DimSet set = 0;
  for (const int64_t given : dims) {
    const int64_t dim = wrap_dim(given, sizes, op);
    if (contains(set, dim)) fail("{}: dimension {} of shape {} appears twice in {}", op, dim, sizes, dims);
    set |= DimSet{1} << dim;
  }
  return set;
}

Layout narrowed(Layout layout, int64_t dim, int64_t start, int64_t length) {
  advance(layout, dim, start);
  layout.sizes[dim] = length;
  return layout;
}

Layout selected(Layout layout, int64_t dim, int64_t index) {
  advance(layout, dim, index);
  layout.sizes.erase_at(dim);
  layout.strides.erase_at(dim);
  return layout;
}

Layout unsqueezed(Layout layout, int64_t dim) {
  layout.strides.insert_at(dim, dim == layout.dim() ? 1 : layout.sizes[dim] * layout.strides[dim]);
  layout.sizes.insert_at(dim, 1);
  return layout;
}

Layout permuted(const Layout& layout, IntArrayRef order) {
  Layout result{{}, {}, layout.offset};
  for (const int64_t d : order) {
    result.sizes.push_back(layout.sizes[d]);
    result.strides.push_back(layout.strides[d]);
  }
  return result;
}

Layout without_dims(const Layout& layout, DimSet dims) {
  Layout rest{{}, {}, layout.offset};
  for (int64_t d = 0; d < layout.dim(); ++d) {
    if (contains(dims, d)) continue;
    rest.sizes.push_back(layout.sizes[d]);
    rest.strides.push_back(layout.strides[d]);
  }
  return rest;
}

Dims sizes_along(IntArrayRef sizes, int64_t dim) {
  Dims along(sizes.size(), 1);
  if (!sizes.empty()) along[dim] = sizes[dim];
  return along;
}

Tensor positions_along(IntArrayRef sizes, int64_t dim, Device device) {
  Dims steps(sizes.size());
  if (!sizes.empty()) steps[dim] = 1;
  return wrap(prim::positions(sizes_along(sizes, dim), steps, device));
}

MemoryFormat format_of(const Layout& layout) {
  if (layout.dim() != 4 || layout.numel() == 0 || layout.strides[1] == 0) return MemoryFormat::Contiguous;
  int64_t reach = 0;
  for (const int64_t d : {1, 3, 2}) {
    if (layout.strides[d] < reach) return MemoryFormat::Contiguous;
    reach = layout.strides[d] * layout.sizes[d];
  }
  // If each sample has one element, the strides do not distinguish the two formats.
  return layout.strides[0] >= reach && reach > layout.strides[1] ? MemoryFormat::ChannelsLast
                                                                 : MemoryFormat::Contiguous;
}

Array gather_as(Layout result, const Array& source, const Layout& origin, const Array& offsets) {
  if (result.is_contiguous()) return prim::gather(source, origin, offsets).view(std::move(result));
  Dims order(result.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int64_t d) { return result.strides[d]; });
  const Layout broadcast{origin.sizes, broadcast_strides(offsets.layout(), origin.sizes), offsets.layout().offset};
  return prim::gather(source, permuted(origin, order), offsets.view(permuted(broadcast, order)))
      .view(std::move(result));
}

Array packed(const Array& array) { return copy_as(array, array.dtype(), Layout::contiguous(array.sizes())); }

Array reshaped(const Array& array, IntArrayRef sizes) {
  Layout layout = Layout::contiguous(sizes);
  ASTERN_ASSERT(array.layout().is_contiguous() && layout.numel() == array.numel());
  layout.offset = array.layout().offset;
  return array.view(std::move(layout));
}

Tensor reshape_temporary(const Tensor& temporary, IntArrayRef sizes) {
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef old) { return grad.reshape(old); };
  return differentiable("UnsafeViewBackward0", reshaped(array_of(temporary), sizes),
                        {wrt<"sizes">(temporary, gradient, temporary.sizes())});
}

}  // namespace astern::ops
