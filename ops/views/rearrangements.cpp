// Copies of one tensor with its elements repeated, moved, masked or padded.
#include <utility>

#include "astern/engine/ops/counting.h"
#include "dispatch/prim.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "engine/in_place.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"
#include "ops/indexing/gather_scatter.h"

namespace astern {

using namespace ops;

namespace {

// No stride is negative, so a reversal is a gather.
Tensor reversed(const Tensor& x, DimSet dims) {
  const Array& source = array_of(x);
  Layout origin = source.layout();
  Layout walk{Dims(source.dim(), 1), Dims(source.dim())};
  for (int64_t d = 0; d < source.dim(); ++d) {
    if (!contains(dims, d)) continue;
    walk.sizes[d] = origin.sizes[d];
    std::swap(walk.strides[d], origin.strides[d]);
  }
  const Tensor offsets = (walk.span() - 1) - wrap(prim::positions(walk.sizes, walk.strides, source.device()));
  return wrap(gather_as(source.layout().densified(), source, origin, array_of(offsets)));
}

// How far a shift by `shift` really moves each of `size` elements.
int64_t wrapped_shift(int64_t shift, int64_t size) { return size == 0 ? 0 : (shift % size + size) % size; }

Tensor rolled(const Tensor& x, int64_t shift, int64_t dim) {
  const int64_t cut = x.size(dim) - shift;
  return cat({x.slice(dim, cut), x.slice(dim, 0, cut)}, dim);
}

enum class Triangle : uint8_t { kLower, kUpper };

Tensor triangle_of(const Tensor& x, Triangle triangle, int64_t diagonal) {
  const bool is_lower = triangle == Triangle::kLower;
  const std::string_view op = is_lower ? "tril" : "triu";
  if (array_of(x, op).dim() < 2) fail("{}: expected a matrix or a batch of them, but got shape {}", op, x.sizes());
  constexpr auto value = [](const Tensor& x, bool is_lower, int64_t diagonal) {
    const Tensor band =
        positions_along(x.sizes(), x.dim() - 1, x.device()) - positions_along(x.sizes(), x.dim() - 2, x.device());
    return x.masked_fill(is_lower ? band > diagonal : band < diagonal, 0).contiguous();
  };
  constexpr auto gradient = [](const Tensor& grad, Triangle triangle, int64_t diagonal) {
    return triangle_of(grad, triangle, diagonal);
  };
  return differentiable(is_lower ? "TrilBackward0" : "TriuBackward0", fused_value(value, x, is_lower, diagonal),
                        {wrt<"triangle", "diagonal">(x, gradient, triangle, diagonal)});
}

bool is_within_limits(int64_t amount) { return amount >= -kMostElements && amount <= kMostElements; }

}  // namespace

Tensor RearrangementMethods::repeat(IntArrayRef repeats) const {
  const Tensor& x = self(this);
  const Array& source = array_of(x, "repeat");
  if (std::ssize(repeats) < source.dim() || std::ranges::any_of(repeats, [](int64_t count) { return count < 0; })) {
    fail("repeat: expected a count of 0 or more for each dimension of {}, but got {}", source.sizes(), repeats);
  }
  Layout padded = source.layout();
  while (padded.dim() < std::ssize(repeats)) padded = unsqueezed(std::move(padded), 0);

  // Each dimension becomes two: which copy, and where in it.
  Layout copies{{}, {}, padded.offset};
  Dims one_copy;
  for (int64_t d = 0; d < padded.dim(); ++d) {
    copies.sizes.append({repeats[d], padded.sizes[d]});
    copies.strides.append({0, padded.strides[d]});
    one_copy.append({1, padded.sizes[d]});
  }
  checked_numel(copies.sizes, "repeat");
  Dims sizes = padded.sizes;
  for (int64_t d = 0; d < padded.dim(); ++d) sizes[d] *= repeats[d];
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef copies, IntArrayRef one_copy, IntArrayRef sizes) {
    return grad.reshape(copies).sum_to_size(one_copy).reshape(sizes);
  };
  return differentiable("RepeatBackward0", reshaped(packed(source.view(copies)), sizes),
                        {wrt<"copies", "one_copy", "sizes">(x, gradient, copies.sizes, one_copy, source.sizes())});
}

Tensor tile(const Tensor& x, IntArrayRef repeats) {
  Dims all(std::max<int64_t>(array_of(x, "tile").dim() - std::ssize(repeats), 0), 1);
  all.append(repeats);
  return x.repeat(all);
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, optional<int64_t> dim) {
  if (!dim) return repeat_interleave(x.flatten(), repeats, 0);
  Dims sizes = array_of(x, "repeat_interleave").sizes();
  const int64_t along = existing_dim(*dim, sizes, "repeat_interleave");
  if (repeats < 0) fail("repeat_interleave: cannot repeat {} times", repeats);
  sizes.insert_at(along + 1, repeats);
  checked_numel(sizes, "repeat_interleave");
  return x.unsqueeze(along + 1).expand(sizes).clone(MemoryFormat::Contiguous).flatten(along, along + 1);
}

Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, optional<int64_t> dim, optional<int64_t> output_size) {
  constexpr std::string_view op = "repeat_interleave";
  if (!dim) return repeat_interleave(x.flatten(), repeats, 0, output_size);
  const int64_t length = x.size(existing_dim(*dim, array_of(x, op).sizes(), op));
  if (!broadcasts_to(index_array(repeats, op).sizes(), length)) {
    fail("{}: counts of shape {} do not fit dimension {} of shape {}", op, repeats.sizes(), *dim, x.sizes());
  }
  const Tensor counts = repeats.expand(length);
  const Tensor ends = counts.cumsum(0);
  // If the running sum overflows, the first sum that wraps around is negative.
  require_all(minimum(counts, ends) >= 0, "repeat_interleave: a count is negative, or their sum is too large");
  const int64_t total = output_size ? *output_size : counts.sum().item<int64_t>();
  if (output_size) require_all(counts.sum() == total, "{}: the counts do not add up to {}", op, total);
  checked_numel(total, op);
  return x.index_select(*dim, searchsorted(ends, arange(total, counts.device()), false, true));
}

Tensor flip(const Tensor& x, IntArrayRef dims) {
  if (x.is_complex()) return as_complex(flip(parts_of(x), on_complex::dims(x, dims, "flip")));
  constexpr auto value = [](const Tensor& x, DimSet dims) { return reversed(x, dims); };
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef dims) { return grad.flip(dims); };
  return differentiable("FlipBackward0", fused_value(value, x, dim_set(dims, array_of(x, "flip").sizes(), "flip")),
                        {wrt<"dims">(x, gradient, dims)});
}

Tensor fliplr(const Tensor& x) { return flip(x, existing_dim(1, array_of(x, "fliplr").sizes(), "fliplr")); }
Tensor flipud(const Tensor& x) { return flip(x, existing_dim(0, array_of(x, "flipud").sizes(), "flipud")); }

Tensor rot90(const Tensor& x, int64_t k, IntArrayRef dims) {
  if (array_of(x, "rot90").dim() < 2 || dims.size() != 2)
    fail("rot90: expected two dimensions of shape {}, but got {}", x.sizes(), dims);
  dim_set(dims, x.sizes(), "rot90");
  k = wrapped_shift(k, 4);
  const Tensor old = x.detach();
  Tensor turned =
      k == 0 ? old.clone(MemoryFormat::Contiguous) : old.flip(k == 2 ? dims : dims.slice(k == 1 ? 1 : 0, 1));
  if (k % 2 == 1) turned = turned.transpose(dims[0], dims[1]);
  constexpr auto gradient = [](const Tensor& grad, int64_t k, IntArrayRef dims) { return grad.rot90(-k, dims); };
  return differentiable("Rot90Backward0", array_of(turned), wrt<"k", "dims">(x, gradient, k, dims));
}

Tensor roll(const Tensor& x, IntArrayRef shifts, IntArrayRef dims) {
  if (x.is_complex() && dims.empty()) return roll(x.flatten(), shifts, 0).view(x.sizes());
  if (x.is_complex()) return as_complex(roll(parts_of(x), shifts, on_complex::dims(x, dims, "roll")));
  Tensor result = wrap(array_of(x, "roll"));
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    fail("roll: expected one shift for each of the dimensions {}, or one alone, but got {}", dims, shifts);
  }
  if (dims.empty()) result = result.flatten();
  Dims undo;
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t dim = dims.empty() ? 0 : existing_dim(dims[i], x.sizes(), "roll");
    const int64_t shift = wrapped_shift(shifts[i], result.size(dim));
    result = rolled(result, shift, dim);
    undo.push_back(-shift);
  }
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef undo, IntArrayRef dims) {
    return grad.roll(undo, dims);
  };
  return differentiable("RollBackward0", dims.empty() ? reshaped(array_of(result), x.sizes()) : array_of(result),
                        {wrt<"reverse_shifts", "dims">(x, gradient, undo, dims)});
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle_of(x, Triangle::kLower, diagonal); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle_of(x, Triangle::kUpper, diagonal); }

Tensor& RearrangementMethods::tril_(int64_t diagonal) const {
  return update("tril_", self(this), {}, [&](const Tensor& x) { return x.tril(diagonal); });
}

Tensor& RearrangementMethods::triu_(int64_t diagonal) const {
  return update("triu_", self(this), {}, [&](const Tensor& x) { return x.triu(diagonal); });
}

Tensor& RearrangementMethods::fill_diagonal_(const Scalar& value) const {
  const Tensor& x = self(this);
  if (array_of(x, "fill_diagonal_").dim() != 2) fail("fill_diagonal_: expected a matrix, but got shape {}", x.sizes());
  x.diagonal().fill_(value);
  return const_cast<Tensor&>(x);
}

Tensor diag(const Tensor& x, int64_t diagonal) {
  if (array_of(x, "diag").dim() == 1) return diag_embed(x, diagonal);
  if (x.dim() != 2) fail("diag: expected a vector or a matrix, but got shape {}", x.sizes());
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, int64_t diagonal) {
    Tensor whole = zeros(sizes, grad.options());
    whole.diagonal(diagonal).copy_(grad);
    return whole;
  };
  return differentiable("DiagonalBackward0_copy", packed(array_of(x.detach().diagonal(diagonal))),
                        wrt<"sizes", "diagonal">(x, gradient, x.sizes(), diagonal));
}

Tensor diag_embed(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const Array& source = array_of(x, "diag_embed");
  if (source.dim() == 0) fail("diag_embed: expected a vector or a batch of them, but got a 0-dim tensor");
  if (!is_within_limits(offset)) fail("diag_embed: the offset {} is too large", offset);
  const int64_t row = new_dim(dim1, source.sizes(), "diag_embed");
  const int64_t column = new_dim(dim2, source.sizes(), "diag_embed");
  if (row == column) fail("diag_embed: {} and {} are the same dimension", dim1, dim2);
  Dims sizes = source.sizes();
  const int64_t side = sizes.back() + std::abs(offset);
  sizes.pop_back();
  sizes.insert_at(std::min(row, column), side);
  sizes.insert_at(std::max(row, column), side);
  checked_numel(sizes, "diag_embed");
  const Tensor result = zeros(sizes, x.options());
  prim::map_into(array_of(result.diagonal(offset, row, column)), Op::kCopy, source.dtype(), {&source});
  constexpr auto gradient = [](const Tensor& grad, int64_t offset, int64_t row, int64_t column) {
    return grad.diagonal(offset, row, column);
  };
  return differentiable("DiagEmbedBackward0", array_of(result),
                        {wrt<"offset", "row", "column">(x, gradient, offset, row, column)});
}

Tensor constant_pad_nd(const Tensor& x, IntArrayRef pad, const Scalar& value) {
  const Array& source = array_of(x, "constant_pad_nd");
  const int64_t padded_dims = std::ssize(pad) / 2;
  if (pad.size() % 2 != 0 || padded_dims > source.dim() || !std::ranges::all_of(pad, is_within_limits)) {
    fail("constant_pad_nd: {} is not a pair of amounts for each of the last dimensions of {}", pad, source.sizes());
  }
  Dims sizes = source.sizes();
  Layout kept = source.layout();
  Dims margins(source.dim());
  Dims undo;
  for (int64_t i = 0; i < padded_dims; ++i) {
    const int64_t d = source.dim() - 1 - i;
    const int64_t before = pad[2 * i];
    const int64_t after = pad[2 * i + 1];
    const int64_t length = sizes[d] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if (length < 0) fail("constant_pad_nd: {} crops more than shape {} has", pad, source.sizes());
    kept = narrowed(std::move(kept), d, std::max<int64_t>(-before, 0), length);
    margins[d] = std::max<int64_t>(before, 0);
    sizes[d] += before + after;
    undo.append({-before, -after});
  }
  Layout layout =
      sizes == kept.sizes ? kept.densified() : new_layout("constant_pad_nd", sizes, format_of(source.layout()));
  Array result = copy_as(array_of(number_as("constant_pad_nd", value, source.dtype())), source.dtype(),
                         std::move(layout), source.device());
  Layout inside = result.layout();
  for (int64_t d = 0; d < source.dim(); ++d) inside = narrowed(std::move(inside), d, margins[d], kept.sizes[d]);
  const Array cropped = source.view(std::move(kept));
  prim::map_into(result.view(std::move(inside)), Op::kCopy, source.dtype(), {&cropped});
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef undo) { return constant_pad_nd(grad, undo); };
  return differentiable("ConstantPadNdBackward0", std::move(result), {wrt<"negated_padding">(x, gradient, undo)});
}

}  // namespace astern
