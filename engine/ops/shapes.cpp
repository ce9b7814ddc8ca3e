#include "engine/ops/shapes.h"

#include <utility>

#include "compiler/prim.h"
#include "engine/differentiable.h"

namespace astern::engine {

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
  layout.offset += start * layout.strides[dim];
  layout.sizes[dim] = length;
  return layout;
}

Layout selected(Layout layout, int64_t dim, int64_t index) {
  layout.offset += index * layout.strides[dim];
  layout.sizes.erase_at(dim);
  layout.strides.erase_at(dim);
  return layout;
}

Layout unsqueezed(Layout layout, int64_t dim) {
  layout.strides.insert_at(dim, dim == layout.dim() ? 1 : layout.sizes[dim] * layout.strides[dim]);
  layout.sizes.insert_at(dim, 1);
  return layout;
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

Tensor positions_along(IntArrayRef sizes, int64_t dim) {
  Dims steps(sizes.size());
  if (!sizes.empty()) steps[dim] = 1;
  return wrap(prim::positions(sizes_along(sizes, dim), steps));
}

Array packed(const Array& array) {
  Array copy = prim::empty(array.dtype(), Layout::contiguous(array.sizes()));
  prim::map_into(copy, Op::kCopy, array.dtype(), {&array});
  return copy;
}

Array reshaped(const Array& array, IntArrayRef sizes) {
  Layout layout = Layout::contiguous(sizes);
  ASTERN_ASSERT(array.layout().is_contiguous() && layout.numel() == array.numel());
  layout.offset = array.layout().offset;
  return array.view(std::move(layout));
}

Tensor reshape_temporary(const Tensor& temporary, IntArrayRef sizes) {
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef old) { return grad.reshape(old); };
  return differentiable("UnsafeViewBackward0", reshaped(array_of(temporary), sizes),
                        {wrt(temporary, gradient, temporary.sizes())});
}

}  // namespace astern::engine
