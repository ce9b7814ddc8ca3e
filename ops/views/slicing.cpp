// Views of some of a tensor's elements. A view's gradient is added to the same part of its source's.
#include <utility>

#include "core/checked.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/differentiable.h"
#include "engine/parts.h"
#include "engine/restride.h"
#include "kernels/divide_up.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

using kernels::divide_up;

int64_t clamped_bound(int64_t bound, int64_t size) {
  return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
}

// Every step past the end takes the same elements, and a huge one would overflow the stride.
int64_t bounded_step(int64_t step, int64_t size, int64_t stride) {
  return std::min(step, std::max({size, int64_t{1}, kMostElements / std::max<int64_t>(stride, 1)}));
}

bool all_defined(TensorList grads) { return std::ranges::all_of(grads, &Tensor::defined); }

Tensor zeros_for(TensorList grads, IntArrayRef sizes) {
  return zeros(sizes, std::ranges::find_if(grads, &Tensor::defined)->options());
}

Tensor split_gradient(TensorList grads, IntArrayRef sizes, int64_t dim, IntArrayRef lengths) {
  if (all_defined(grads)) return cat(grads, dim);
  Tensor whole = zeros_for(grads, sizes);
  int64_t start = 0;
  for (size_t i = 0; i < grads.size(); start += lengths[i++]) {
    if (grads[i].defined()) whole.narrow(dim, start, lengths[i]).copy_(grads[i]);
  }
  return whole;
}

Tensor unbind_gradient(TensorList grads, IntArrayRef sizes, int64_t dim) {
  if (all_defined(grads)) return stack(grads, dim);
  Tensor whole = zeros_for(grads, sizes);
  for (int64_t i = 0; i < std::ssize(grads); ++i) {
    if (grads[i].defined()) whole.select(dim, i).copy_(grads[i]);
  }
  return whole;
}

// Windows may overlap, so their gradients are added.
Tensor unfold_gradient(const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t step) {
  if (sizes.empty()) return grad.sum();
  const Tensor sources = wrap(prim::positions({grad.size(dim), grad.size(-1)}, {step, 1}, grad.device()));
  return zeros(sizes, grad.options())
      .index_add_(dim, sources.flatten(), grad.movedim(-1, dim + 1).flatten(dim, dim + 1));
}

Layout diagonal_of(const Layout& whole, int64_t offset, int64_t row, int64_t column) {
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t first_column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(whole.sizes[row] - first_row, whole.sizes[column] - first_column);
  Layout layout =
      without_dims(length > 0 ? narrowed(narrowed(whole, row, first_row, 1), column, first_column, 1) : whole,
                   DimSet{1} << row | DimSet{1} << column);
  layout.sizes.push_back(length);
  // A stride past the limit is never stepped along, but each diagonal of a diagonal could double it.
  layout.strides.push_back(std::min(whole.strides[row] + whole.strides[column], kMostElements));
  return layout;
}

std::vector<Tensor> pieces(const char* name, const Tensor& x, int64_t dim, IntArrayRef lengths) {
  std::vector<Layout> layouts;
  layouts.reserve(lengths.size());
  int64_t start = 0;
  for (const int64_t length : lengths) {
    layouts.push_back(narrowed(array_of(x).layout(), dim, start, length));
    start += length;
  }
  constexpr auto gradient = [](TensorList grads, IntArrayRef sizes, int64_t dim, IntArrayRef lengths) {
    return split_gradient(grads, sizes, dim, lengths);
  };
  return differentiable_views(name, std::move(layouts),
                              wrt<"sizes", "dim", "lengths">(x, gradient, x.sizes(), dim, lengths));
}

// Each view is an object of its own, so an expanded tensor could ask for more of them than any memory holds.
void check_piece_count(int64_t count, std::string_view op) { check_count(op, count, "pieces", kMostPieces); }

// How many elements of storage the layout needs, or nothing if it is invalid.
std::optional<int64_t> storage_needed(const Layout& layout) {
  const auto is_valid = [](int64_t count) { return count >= 0 && count <= kMostElements; };
  int64_t last = layout.offset;
  if (!is_valid(last)) return std::nullopt;
  for (int64_t d = 0; d < layout.dim(); ++d) {
    int64_t reach = 0;
    if (!is_valid(layout.strides[d]) ||
        __builtin_mul_overflow(std::max<int64_t>(layout.sizes[d] - 1, 0), layout.strides[d], &reach) ||
        !is_valid(reach) || !is_valid(last += reach)) {
      return std::nullopt;
    }
  }
  return layout.numel() == 0 ? 0 : last + 1;
}

}  // namespace

Tensor slice(const Tensor& x, int64_t dim, optional<int64_t> start, optional<int64_t> end, int64_t step) {
  if (x.is_complex()) return as_complex(slice(parts_of(x), on_complex::dim(x, dim, "slice"), start, end, step));
  const Layout& old = array_of(x, "slice").layout();
  dim = existing_dim(dim, old.sizes, "slice");
  if (step <= 0) fail("slice: the step must be positive, but is {}. To reverse a dimension, use flip", step);
  const int64_t size = old.sizes[dim];
  const int64_t first = clamped_bound(start.value_or(0), size);
  const int64_t last = std::max(first, clamped_bound(end.value_or(size), size));
  step = bounded_step(step, size, old.strides[dim]);
  Layout layout = narrowed(old, dim, first, divide_up(last - first, step));
  layout.strides[dim] *= step;
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, int64_t dim, Offset first, int64_t step,
                               const Tensor& sum) {
    return add_to_part(sum, Layout::contiguous(sizes), grad, [&](const Layout& whole) {
      Part part{{grad.sizes(), whole.strides}, first, whole.strides[dim]};
      part.layout.strides[dim] *= grad.size(dim) > 1 ? step : 1;
      return part;
    });
  };
  return differentiable_view("SliceBackward0", std::move(layout),
                             wrt<"sizes", "dim", "step">(x, gradient, old.sizes, dim, Offset{first}, step, sum_so_far));
}

Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  if (x.is_complex()) return as_complex(narrow(parts_of(x), on_complex::dim(x, dim, "narrow"), start, length));
  const IntArrayRef sizes = array_of(x, "narrow").sizes();
  const int64_t size = sizes[existing_dim(dim, sizes, "narrow")];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail("narrow: cannot take {} elements from index {} of dimension {} of shape {}", length, start, dim, sizes);
  }
  return slice(x, dim, first, first + length);
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  if (x.is_complex()) return as_complex(select(parts_of(x), on_complex::dim(x, dim, "select"), index));
  const Layout& old = array_of(x, "select").layout();
  dim = existing_dim(dim, old.sizes, "select");
  const int64_t size = old.sizes[dim];
  if (index < -size || index >= size) {
    fail("select: index {} is out of range for dimension {} of shape {}", index, dim, old.sizes);
  }
  if (index < 0) index += size;
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, int64_t dim, Offset index, const Tensor& sum) {
    return add_to_part(sum, Layout::contiguous(sizes), grad,
                       [&](const Layout& whole) { return Part{selected(whole, dim, 0), index, whole.strides[dim]}; });
  };
  return differentiable_view("SelectBackward0", selected(old, dim, index),
                             wrt<"sizes", "dim">(x, gradient, old.sizes, dim, Offset{index}, sum_so_far));
}

Tensor ViewMethods::operator[](int64_t index) const { return select(0, index); }

Tensor ViewMethods::operator[](const Tensor& index) const {
  if (array_of(index, "operator[]").dim() != 0 || !isIntegralType(index.dtype(), false)) {
    fail("operator[]: expected a 0-dim integer, but got {} of shape {}. Use index({{...}})", index.dtype(),
         index.sizes());
  }
  return select(0, index.item<int64_t>());
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const Layout& old = array_of(x, "diagonal").layout();
  const int64_t row = existing_dim(dim1, old.sizes, "diagonal");
  const int64_t column = existing_dim(dim2, old.sizes, "diagonal");
  dim_set({dim1, dim2}, old.sizes, "diagonal");  // Throws if they are the same.
  offset = std::clamp(offset, -old.sizes[row], old.sizes[column]);
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, int64_t offset, int64_t row, int64_t column,
                               const Tensor& sum) {
    return add_to_part(sum, Layout::contiguous(sizes), grad,
                       [&](const Layout& whole) { return Part{diagonal_of(whole, offset, row, column)}; });
  };
  return differentiable_view(
      "DiagonalBackward0", diagonal_of(old, offset, row, column),
      wrt<"sizes", "offset", "row", "column">(x, gradient, old.sizes, offset, row, column, sum_so_far));
}

Tensor ViewMethods::unfold(int64_t dim, int64_t size, int64_t step) const {
  const Tensor& x = self(this);
  Layout layout = array_of(x, "unfold").layout();
  dim = wrap_dim(dim, layout.sizes, "unfold");
  const int64_t length = x.dim() == 0 ? 1 : layout.sizes[dim];
  if (size < 0 || size > length || step <= 0) {
    fail("unfold: cannot take windows of {} at steps of {} from dimension {} of shape {}", size, step, dim, x.sizes());
  }
  const int64_t stride = x.dim() == 0 ? 1 : layout.strides[dim];
  step = bounded_step(step, length - size + 1, stride);
  layout.sizes.push_back(size);
  layout.strides.push_back(stride);
  if (x.dim() > 0) {
    layout.sizes[dim] = (length - size) / step + 1;
    layout.strides[dim] *= step;
  }
  checked_numel(layout.sizes, "unfold");
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t step) {
    return unfold_gradient(grad, sizes, dim, step);
  };
  return differentiable_view("UnfoldBackward0", std::move(layout),
                             wrt<"sizes", "dim", "step">(x, gradient, x.sizes(), dim, step));
}

std::vector<Tensor> split(const Tensor& x, int64_t split_size, int64_t dim) {
  const IntArrayRef sizes = array_of(x, "split").sizes();
  dim = existing_dim(dim, sizes, "split");
  if (split_size < 0 || (split_size == 0 && sizes[dim] != 0)) {
    fail("split: cannot cut dimension {} of shape {} into pieces of {}", dim, sizes, split_size);
  }
  const int64_t count = std::max<int64_t>(divide_up(sizes[dim], split_size), 1);
  check_piece_count(count, "split");
  Dims lengths(count, split_size);
  lengths.back() = sizes[dim] - (count - 1) * split_size;
  return pieces("SplitBackward0", x, dim, lengths);
}

std::vector<Tensor> split(const Tensor& x, IntArrayRef split_sizes, int64_t dim) {
  return split_with_sizes(x, split_sizes, dim);
}

std::vector<Tensor> split_with_sizes(const Tensor& x, IntArrayRef split_sizes, int64_t dim) {
  const IntArrayRef sizes = array_of(x, "split_with_sizes").sizes();
  dim = existing_dim(dim, sizes, "split_with_sizes");
  int64_t left = sizes[dim];
  for (const int64_t length : split_sizes) left = length < 0 || left < 0 ? -1 : left - length;
  if (left != 0) {
    fail("split_with_sizes: {} are not lengths that add up to dimension {} of shape {}", split_sizes, dim, sizes);
  }
  if (split_sizes.empty()) return {};
  return pieces("SplitWithSizesBackward0", x, dim, split_sizes);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  const IntArrayRef sizes = array_of(x, "chunk").sizes();
  const int64_t size = sizes[existing_dim(dim, sizes, "chunk")];
  if (chunks <= 0) fail("chunk: the number of chunks must be positive, but is {}", chunks);
  const int64_t each = divide_up(size, chunks);
  check_piece_count(size > 0 ? divide_up(size, each) : chunks, "chunk");
  return size > 0 ? split(x, each, dim) : split_with_sizes(x, Dims(chunks), dim);
}

std::vector<Tensor> tensor_split(const Tensor& x, int64_t sections, int64_t dim) {
  const int64_t size = x.size(existing_dim(dim, array_of(x, "tensor_split").sizes(), "tensor_split"));
  if (sections <= 0) fail("tensor_split: the number of sections must be positive, but is {}", sections);
  check_piece_count(sections, "tensor_split");
  Dims cuts;
  for (int64_t i = 1; i < sections; ++i) cuts.push_back(i * (size / sections) + std::min(i, size % sections));
  return tensor_split(x, cuts, dim);
}

std::vector<Tensor> tensor_split(const Tensor& x, IntArrayRef indices, int64_t dim) {
  dim = existing_dim(dim, array_of(x, "tensor_split").sizes(), "tensor_split");
  std::vector<Tensor> slices;
  int64_t start = 0;
  for (const int64_t end : indices) slices.push_back(slice(x, dim, std::exchange(start, end), end));
  slices.push_back(slice(x, dim, start));
  return slices;
}

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  const Layout& old = array_of(x, "unbind").layout();
  dim = existing_dim(dim, old.sizes, "unbind");
  check_piece_count(old.sizes[dim], "unbind");
  if (old.sizes[dim] == 0) return {};
  std::vector<Layout> layouts;
  layouts.reserve(old.sizes[dim]);
  for (int64_t i = 0; i < old.sizes[dim]; ++i) layouts.push_back(selected(old, dim, i));
  constexpr auto gradient = [](TensorList grads, IntArrayRef sizes, int64_t dim) {
    return unbind_gradient(grads, sizes, dim);
  };
  return differentiable_views("UnbindBackward0", std::move(layouts), wrt<"sizes", "dim">(x, gradient, old.sizes, dim));
}

Tensor as_strided(const Tensor& x, IntArrayRef sizes, IntArrayRef strides, optional<int64_t> storage_offset) {
  const Array& array = array_of(x, "as_strided");
  dispatch::forbid_repeating("calls as_strided, which can reach outside its tensor");
  if (sizes.size() != strides.size()) fail("as_strided: sizes {} and strides {} differ in length", sizes, strides);
  checked_numel(sizes, "as_strided");
  Layout layout{sizes, strides, storage_offset.value_or(array.layout().offset)};
  const std::optional<int64_t> needed = storage_needed(layout);
  const int64_t held = array.storage()->bytes() / array.element_size();
  if (!needed || *needed > held) {
    fail("as_strided: sizes {}, strides {} and offset {} do not fit a storage of {} elements", sizes, strides,
         layout.offset, held);
  }
  layout.offset -= array.layout().offset;
  return restride(x, std::move(layout));
}

}  // namespace astern
