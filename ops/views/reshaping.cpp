// Views of all of a tensor's elements: in another shape, with dimensions in another order, or repeated.
#include <utility>

#include "engine/differentiable.h"
#include "engine/in_place.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

// `shape` with its -1, if it has one, worked out so that it holds as many elements as `old`.
Dims inferred_sizes(IntArrayRef shape, IntArrayRef old, std::string_view op) {
  Dims sizes = shape;
  int64_t* const unknown = std::ranges::find(sizes, -1);
  if (unknown != sizes.end()) *unknown = 1;
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    fail("{}: the shape {} is invalid: one size may be -1, and no other may be negative", op, shape);
  }
  const int64_t count = checked_numel(old, op);
  int64_t room = checked_numel(sizes, op);
  if (unknown != sizes.end()) {
    if (room == 0) fail("{}: the -1 in {} could be any size, since another is 0", op, shape);
    *unknown = count / room;
    room *= *unknown;
  }
  if (room != count) fail("{}: cannot arrange the {} elements of shape {} as {}", op, count, old, shape);
  return sizes;
}

// The layout that reads `old`'s elements in the same order with these sizes, if there is one. Neighbouring dimensions
// whose elements are evenly spaced form a run, and each run must split into whole new dimensions.
std::optional<Layout> viewed_as(const Layout& old, IntArrayRef sizes) {
  Layout layout = Layout::contiguous(sizes);
  layout.offset = old.offset;
  if (old.numel() == 0) return sizes == old.sizes ? old : layout;
  size_t unplaced = sizes.size();
  for (size_t unread = old.sizes.size(); unread > 0;) {
    const int64_t step = old.strides[--unread];
    int64_t length = old.sizes[unread];
    while (unread > 0 && (old.sizes[unread - 1] == 1 || old.strides[unread - 1] == length * step)) {
      length *= old.sizes[--unread];
    }
    int64_t covered = 1;
    while (unplaced > 0 && (covered < length || sizes[unplaced - 1] == 1)) {
      layout.strides[--unplaced] = covered * step;
      covered *= sizes[unplaced];
      if (covered > length) return std::nullopt;
    }
  }
  return layout;
}

// Makes a view of `x`, for a layout that keeps the elements' row-major order.
Tensor view_in_order(const char* name, const Tensor& x, Layout layout) {
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes) { return grad.reshape(sizes); };
  return differentiable_view(name, std::move(layout), wrt<"sizes">(x, gradient, x.sizes()));
}

// With no list, every dimension is a candidate.
Tensor squeeze_dims(const char* name, const Tensor& x, optional<IntArrayRef> listed) {
  const Layout& layout = array_of(x, "squeeze").layout();
  DimSet dims = listed ? dim_set(*listed, layout.sizes, "squeeze") : ~DimSet{0};
  for (int64_t d = 0; d < layout.dim(); ++d) {
    if (layout.sizes[d] != 1) dims &= ~(DimSet{1} << d);
  }
  return view_in_order(name, x, without_dims(layout, dims));
}

Tensor swap_dims(const char* name, const Tensor& x, int64_t dim0, int64_t dim1) {
  Layout layout = array_of(x, "transpose").layout();
  dim0 = wrap_dim(dim0, layout.sizes, "transpose");
  dim1 = wrap_dim(dim1, layout.sizes, "transpose");
  if (dim0 != dim1) {
    std::swap(layout.sizes[dim0], layout.sizes[dim1]);
    std::swap(layout.strides[dim0], layout.strides[dim1]);
  }
  constexpr auto gradient = [](const Tensor& grad, int64_t a, int64_t b) { return grad.transpose(a, b); };
  return differentiable_view(name, std::move(layout), wrt<"dim0", "dim1">(x, gradient, dim0, dim1));
}

Tensor add_dim(const char* name, const Tensor& x, int64_t dim) {
  const Layout& layout = array_of(x, "unsqueeze").layout();
  return view_in_order(name, x, unsqueezed(layout, new_dim(dim, layout.sizes, "unsqueeze")));
}

Tensor transpose_matrix(const char* name, const Tensor& x) {
  if (array_of(x, "t").dim() > 2) fail("t: shape {} has more than two dimensions. Use transpose or mT", x.sizes());
  return swap_dims(name, x, 0, -1);
}

// `sizes` with `count` of them, from `first` on, replaced.
Dims spliced(IntArrayRef sizes, int64_t first, int64_t count, IntArrayRef replacement) {
  Dims result = sizes.slice(0, first);
  result.append(replacement);
  result.append(sizes.slice(first + count));
  return result;
}

}  // namespace

Tensor ViewMethods::view(IntArrayRef shape) const {
  if (self(this).is_complex()) return as_complex(parts_of(self(this)).view(on_complex::followed_by(shape, 2)));
  const Layout& old = array_of(self(this), "view").layout();
  std::optional<Layout> layout = viewed_as(old, inferred_sizes(shape, old.sizes, "view"));
  if (!layout) {
    fail("view: shape {} with strides {} cannot be viewed as {}. Use reshape, which copies when it must", old.sizes,
         old.strides, shape);
  }
  return view_in_order("ViewBackward0", self(this), std::move(*layout));
}

Tensor reshape(const Tensor& x, IntArrayRef shape) {
  if (x.is_complex()) return as_complex(reshape(parts_of(x), on_complex::followed_by(shape, 2)));
  const Layout& old = array_of(x, "reshape").layout();
  const Dims sizes = inferred_sizes(shape, old.sizes, "reshape");
  std::optional<Layout> layout = viewed_as(old, sizes);
  if (!layout) return reshape_temporary(x.contiguous(), sizes);
  return view_in_order(old.is_contiguous() ? "ViewBackward0" : "ReshapeAliasBackward0", x, std::move(*layout));
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  if (x.is_complex()) {
    const Tensor z = x.dim() == 0 ? x.unsqueeze(0) : x;
    return as_complex(
        flatten(parts_of(z), on_complex::dim(z, start_dim, "flatten"), on_complex::dim(z, end_dim, "flatten")));
  }
  const IntArrayRef sizes = array_of(x, "flatten").sizes();
  const int64_t first = wrap_dim(start_dim, sizes, "flatten");
  const int64_t count = wrap_dim(end_dim, sizes, "flatten") - first + 1;
  if (count < 1) fail("flatten: dimension {} comes after dimension {} in shape {}", start_dim, end_dim, sizes);
  if (sizes.empty()) return reshape(x, {1});
  if (count == 1) return x;
  return reshape(x, spliced(sizes, first, count, checked_numel(sizes.slice(first, count), "flatten")));
}

Tensor unflatten(const Tensor& x, int64_t dim, IntArrayRef sizes) {
  const IntArrayRef old = array_of(x, "unflatten").sizes();
  dim = existing_dim(dim, old, "unflatten");
  if (sizes.empty()) fail("unflatten: no sizes were given for dimension {} of shape {}", dim, old);
  return x.view(spliced(old, dim, 1, inferred_sizes(sizes, old[dim], "unflatten")));
}

Tensor ravel(const Tensor& x) { return x.contiguous().view({-1}); }

Tensor squeeze(const Tensor& x) {
  if (x.is_complex()) return as_complex(squeeze(parts_of(x)));
  return squeeze_dims("SqueezeBackward0", x, nullopt);
}

Tensor squeeze(const Tensor& x, int64_t dim) {
  if (x.is_complex()) return as_complex(squeeze(parts_of(x), on_complex::dim(x, dim, "squeeze")));
  return squeeze_dims("SqueezeBackward1", x, IntArrayRef(dim));
}

Tensor squeeze(const Tensor& x, IntArrayRef dims) {
  if (x.is_complex()) return as_complex(squeeze(parts_of(x), on_complex::dims(x, dims, "squeeze")));
  return squeeze_dims("SqueezeBackward2", x, dims);
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  if (x.is_complex()) return as_complex(unsqueeze(parts_of(x), new_dim(dim, x.sizes(), "unsqueeze")));
  return add_dim("UnsqueezeBackward0", x, dim);
}

Tensor t(const Tensor& x) { return transpose_matrix("TBackward0", x); }

Tensor ViewMethods::mT() const {
  const Tensor& x = self(this);
  if (outline_of(x, "mT").dim() == 1) fail("mT: expected a matrix or a batch of them, but got shape {}", x.sizes());
  return x.dim() == 0 ? x : transpose(-2, -1);
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  if (x.is_complex())
    return as_complex(
        transpose(parts_of(x), on_complex::dim(x, dim0, "transpose"), on_complex::dim(x, dim1, "transpose")));
  return swap_dims("TransposeBackward0", x, dim0, dim1);
}
Tensor swapaxes(const Tensor& x, int64_t dim0, int64_t dim1) { return transpose(x, dim0, dim1); }
Tensor swapdims(const Tensor& x, int64_t dim0, int64_t dim1) { return transpose(x, dim0, dim1); }

Tensor permute(const Tensor& x, IntArrayRef dims) {
  if (x.is_complex())
    return as_complex(permute(parts_of(x), on_complex::followed_by(on_complex::dims(x, dims, "permute"), -1)));
  const Layout& old = array_of(x, "permute").layout();
  if (dims.size() != old.sizes.size()) fail("permute: {} is not an order of the dimensions of {}", dims, old.sizes);
  dim_set(dims, old.sizes, "permute");
  Dims order(dims.size());
  Dims inverse(dims.size());
  for (int64_t d = 0; d < old.dim(); ++d) {
    order[d] = wrap_dim(dims[d], old.sizes, "permute");
    inverse[order[d]] = d;
  }
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef order) { return grad.permute(order); };
  return differentiable_view("PermuteBackward0", permuted(old, order), wrt<"order">(x, gradient, inverse));
}

Tensor movedim(const Tensor& x, int64_t source, int64_t destination) {
  return movedim(x, IntArrayRef(source), IntArrayRef(destination));
}

Tensor movedim(const Tensor& x, IntArrayRef source, IntArrayRef destination) {
  const IntArrayRef sizes = outline_of(x, "movedim").sizes();
  if (source.size() != destination.size()) fail("movedim: {} and {} differ in length", source, destination);
  const DimSet moved = dim_set(source, sizes, "movedim");
  const DimSet taken = dim_set(destination, sizes, "movedim");
  if (sizes.empty()) return alias(x);
  Dims order(sizes.size());
  for (size_t i = 0; i < source.size(); ++i) order[wrap_dim(destination[i], sizes, "movedim")] = source[i];
  int64_t next = 0;
  for (size_t d = 0; d < order.size(); ++d) {
    if (contains(taken, d)) continue;
    while (contains(moved, next)) ++next;
    order[d] = next++;
  }
  return permute(x, order);
}

Tensor broadcast_to(const Tensor& x, IntArrayRef sizes) {
  if (x.is_complex()) return as_complex(broadcast_to(parts_of(x), on_complex::followed_by(sizes, 2)));
  const Layout& old = array_of(x, "expand").layout();
  const int64_t lead = std::ssize(sizes) - old.dim();
  Dims target = sizes;
  for (int64_t d = 0; lead >= 0 && d < old.dim(); ++d) {
    if (target[lead + d] == -1) target[lead + d] = old.sizes[d];
  }
  if (!broadcasts_to(old.sizes, target)) {
    fail("expand: cannot expand shape {} to {}: only dimensions of size 1 can change", old.sizes, sizes);
  }
  checked_numel(target, "expand");
  Layout layout{target, broadcast_strides(old, target), old.offset};
  for (int64_t d = lead - 1; d >= 0 && old.dim() > 0; --d) {
    if (target[d] == 1) layout.strides[d] = target[d + 1] * layout.strides[d + 1];
  }
  return differentiable_view("ExpandBackward0", std::move(layout), wrt(x, [](const Tensor& grad) { return grad; }));
}

std::vector<Tensor> broadcast_tensors(TensorList tensors) {
  Dims sizes;
  for (const Tensor& x : tensors) sizes = broadcast_sizes(sizes, x.sizes(), "broadcast_tensors");
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (const Tensor& x : tensors) results.push_back(x.sizes() == sizes ? x : x.expand(sizes));
  return results;
}

Tensor alias(const Tensor& x) { return view_in_order("AliasBackward0", x, array_of(x, "alias").layout()); }

Tensor ViewMethods::view_as(const Tensor& other) const { return view(other.sizes()); }
Tensor ViewMethods::reshape_as(const Tensor& other) const { return reshape(other.sizes()); }
Tensor ViewMethods::expand(IntArrayRef sizes) const { return broadcast_to(sizes); }
Tensor ViewMethods::expand_as(const Tensor& other) const { return broadcast_to(other.sizes()); }

Tensor& ViewMethods::t_() const {
  return update_layout("t_", self(this), [](const Tensor& x) { return transpose_matrix("TBackward1", x); });
}

Tensor& ViewMethods::transpose_(int64_t dim0, int64_t dim1) const {
  return update_layout("transpose_", self(this),
                       [&](const Tensor& x) { return swap_dims("TransposeBackward1", x, dim0, dim1); });
}

Tensor& ViewMethods::squeeze_() const {
  return update_layout("squeeze_", self(this),
                       [](const Tensor& x) { return squeeze_dims("SqueezeBackward3", x, nullopt); });
}

Tensor& ViewMethods::squeeze_(int64_t dim) const {
  return update_layout("squeeze_", self(this),
                       [&](const Tensor& x) { return squeeze_dims("SqueezeBackward4", x, IntArrayRef(dim)); });
}

Tensor& ViewMethods::squeeze_(IntArrayRef dims) const {
  return update_layout("squeeze_", self(this),
                       [&](const Tensor& x) { return squeeze_dims("SqueezeBackward5", x, dims); });
}

Tensor& ViewMethods::unsqueeze_(int64_t dim) const {
  return update_layout("unsqueeze_", self(this),
                       [&](const Tensor& x) { return add_dim("UnsqueezeBackward1", x, dim); });
}

}  // namespace astern
