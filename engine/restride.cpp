#include "engine/restride.h"

#include <algorithm>

#include "dispatch/prim.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "engine/formula_node.h"
#include "engine/history.h"
#include "engine/parts.h"

namespace astern::engine {
namespace {

// Two layouts over one storage, moved so that both lie in a buffer of `size` elements that starts at 0.
struct LayoutPair {
  LayoutPair(Layout base_layout, Layout view_layout) : base(std::move(base_layout)), view(std::move(view_layout)) {
    // An empty layout can lie anywhere, and should not stretch the buffer to there.
    if (view.numel() == 0) view.offset = base.offset;
    if (base.numel() == 0) base.offset = view.offset;
    const int64_t first = std::min(base.offset, view.offset);
    base.offset -= first;
    view.offset -= first;
    size = std::max(base.offset + base.span(), view.offset + view.span());
  }

  Layout base, view;
  int64_t size;
};

void add_into(const Array& buffer, Layout layout, Array values) {
  DimSet repeated = 0;
  for (size_t d = 0; d < layout.sizes.size(); ++d) {
    if (layout.strides[d] != 0 || layout.sizes[d] < 2) continue;
    repeated |= DimSet{1} << d;
    layout.sizes[d] = 1;
  }
  if (repeated != 0) values = prim::reduce(Reducer::kSum, values.dtype(), values, repeated);
  if (layout.may_overlap_itself()) {
    const Layout origin{layout.sizes, Dims(layout.sizes.size()), layout.offset};
    prim::scatter_into(buffer, origin, prim::positions(layout.sizes, layout.strides, buffer.device()), values,
                       prim::Scatter::kAdd);
  } else {
    prim::map_into(buffer.view(std::move(layout)), Op::kCopy, values.dtype(), {&values});
  }
}

// The adjoint of `restride`: a buffer of zeros to which each of `values` is added at its place in `layout`.
Tensor spread(const Tensor& values, const Layout& layout, int64_t size) {
  Array buffer = array_of(constant_tensor(0, values.dtype(), Layout::contiguous(size), values.device()));
  add_into(buffer, layout, array_of(values));
  const auto gather_back = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef strides, int64_t offset) {
    return restride(grad.contiguous(), {sizes, strides, offset});
  };
  return differentiable(
      "AsStridedBackwardBackward0", std::move(buffer),
      wrt<"sizes", "strides", "offset">(values, gather_back, layout.sizes, layout.strides, layout.offset));
}

Tensor restride_backward(const Tensor& grad, const LayoutPair& layouts) {
  Tensor buffer = spread(grad, layouts.view, layouts.size);
  if (layouts.base.may_overlap_itself()) {  // Elements of the source that are one in memory share its gradient.
    const Tensor ones = constant_tensor(1, grad.dtype(), Layout::contiguous(layouts.base.sizes), grad.device());
    const Array counts = array_of(spread(ones, layouts.base, layouts.size)), one = Array::number(1);
    buffer = buffer.div(wrap(prim::map(Op::kMaximum, counts.dtype(), {&counts, &one})));
  }
  return restride(buffer, layouts.base);
}

Tensor outside_view(const Tensor& grad, const LayoutPair& layouts) {
  const Tensor buffer = spread(grad, layouts.base, layouts.size);
  restride(buffer, layouts.view).zero_();
  return restride(buffer, layouts.base);
}

Tensor inside_view(const Tensor& grad, const LayoutPair& layouts) {
  const bool is_the_buffer = layouts.size == grad.numel() && grad.strides() == layouts.base.strides;
  return restride(is_the_buffer ? grad : spread(grad, layouts.base, layouts.size), layouts.view);
}

// A partial whose formula is given the `LayoutPair` of `base` and `view`, with `view`'s offset counted from `base`'s.
template <Tensor (*formula)(const Tensor&, const LayoutPair&)>
Partial wrt_with_layouts(const Tensor& input, const Layout& base, const Layout& view) {
  return wrt<"base_sizes", "base_strides", "sizes", "strides", "offset">(
      input,
      [](const Tensor& grad, IntArrayRef base_sizes, IntArrayRef base_strides, IntArrayRef sizes, IntArrayRef strides,
         int64_t offset) { return formula(grad, LayoutPair({base_sizes, base_strides}, {sizes, strides, offset})); },
      base.sizes, base.strides, view.sizes, view.strides, view.offset - base.offset);
}

// The usual view is a part of a dense base. Its derivatives then need no buffer, and touch only that part.

bool is_part_of(const Layout& base, const Layout& view) {
  return base.is_dense() && !view.may_overlap_itself() && view.offset >= base.offset &&
         view.offset + view.span() <= base.offset + base.numel();
}

Tensor copy_in(const Layout& layout, const Tensor& grad) {
  if (!records(&grad)) return wrap(copy_as(array_of(grad), grad.dtype(), layout));
  return wrap(prim::empty(grad.dtype(), layout, grad.device())).copy_(grad);
}

bool has_layout(const Tensor& grad, const Layout& base) { return grad.defined() && grad.strides() == base.strides; }

Tensor add_to_view(const Tensor& grad, const Layout& base, const Part& part, const Tensor& sum) {
  return add_to_part(!sum.defined() || has_layout(sum, base) ? sum : copy_in(base, sum), base, grad,
                     [&](const Layout& /*whole*/) { return part; });
}

Tensor outside_part(const Tensor& grad, const Layout& base, const Part& part, const Tensor& spare) {
  Tensor rest = has_layout(spare, base) ? spare : copy_in(base, grad);
  assign_part(rest, part, number(0));
  return rest;
}

Tensor inside_part(const Tensor& grad, const Layout& base, const Part& part, const Tensor& /*nothing*/) {
  return read_part(has_layout(grad, base) ? grad : copy_in(base, grad), part);
}

template <Tensor (*formula)(const Tensor&, const Layout&, const Part&, const Tensor&)>
Partial wrt_with_part(const Tensor& input, const Layout& base, const Layout& view, Reusable reusable) {
  return wrt<"base_sizes", "base_strides", "sizes", "strides">(
      input,
      [](const Tensor& grad, IntArrayRef base_sizes, IntArrayRef base_strides, IntArrayRef sizes, IntArrayRef strides,
         Offset offset, const Tensor& reused) {
        return formula(grad, {base_sizes, base_strides}, {{sizes, strides}, offset}, reused);
      },
      base.sizes, base.strides, view.sizes, view.strides, Offset{view.offset - base.offset}, reusable);
}

}  // namespace

Tensor restride(const Tensor& source, Layout layout) {
  const Layout& from = array_of(source).layout();
  layout.offset += from.offset;
  const Partial partial = is_part_of(from, layout) ? wrt_with_part<add_to_view>(source, from, layout, sum_so_far)
                                                   : wrt_with_layouts<restride_backward>(source, from, layout);
  return differentiable_view("AsStridedBackward0", std::move(layout), partial);
}

void record_write_through_view(const Tensor& base, const Tensor& view, const Tensor& value) {
  const Layout& whole = array_of(base).layout();
  const Layout& region = array_of(view).layout();
  const auto make = [&](ArrayRef<Partial> partials) {
    return make_formula_node("torch::autograd::CopySlices", base, partials);
  };
  std::shared_ptr<NodeImpl> node = is_part_of(whole, region)
                                       ? make({wrt_with_part<outside_part>(base, whole, region, spare_grad),
                                               wrt_with_part<inside_part>(value, whole, region, {Reuse::kNothing})})
                                       : make({wrt_with_layouts<outside_view>(base, whole, region),
                                               wrt_with_layouts<inside_view>(value, whole, region)});
  node->save(SavedTensor::token());  // As in LibTorch, the node runs only once unless the graph is retained.
  set_history(base, std::move(node), 0);
}

}  // namespace astern::engine
