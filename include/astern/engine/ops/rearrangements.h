// Ops that copy elements to new places.
#pragma once

#include <string_view>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Joins tensors along `dim`, in their promoted dtype. All other sizes must agree, but a tensor of shape [0] is
/// skipped.
Tensor cat(TensorList tensors, int64_t dim = 0);
Tensor concat(TensorList tensors, int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(TensorList tensors, int64_t dim = 0);
/// Side by side, and one below the other. A vector counts as a row.
Tensor hstack(TensorList tensors);
Tensor vstack(TensorList tensors);
/// Along the third dimension; and side by side, where a vector counts as a column.
Tensor dstack(TensorList tensors);
Tensor column_stack(TensorList tensors);

/// As `Tensor::repeat`, but dimensions that have no count are taken once.
Tensor tile(const Tensor& x, IntArrayRef repeats);
/// Each slice along `dim`, `repeats` times in a row. With no `dim`, `x` is flattened first.
Tensor repeat_interleave(const Tensor& x, int64_t repeats, optional<int64_t> dim = nullopt);
/// The same with a count for each slice. Their sum is read on the host, unless it is given as `output_size`.
Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, optional<int64_t> dim = nullopt,
                         optional<int64_t> output_size = nullopt);

/// Reverses `dims`; the second dimension; or the first.
Tensor flip(const Tensor& x, IntArrayRef dims);
Tensor fliplr(const Tensor& x);
Tensor flipud(const Tensor& x);
/// Turns `k` quarters, from the first of the two `dims` towards the second.
Tensor rot90(const Tensor& x, int64_t k = 1, IntArrayRef dims = {0, 1});
/// Shifts towards higher indices, wrapping round. With no `dims`, `x` is shifted as if it were flat.
Tensor roll(const Tensor& x, IntArrayRef shifts, IntArrayRef dims = {});

/// Zeroes what lies above, or below, a diagonal of the last two dimensions.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);
/// A matrix with the vector `x` on a diagonal, or a copy of that diagonal of the matrix `x`.
Tensor diag(const Tensor& x, int64_t diagonal = 0);
/// Zeros, whose `diagonal(offset, dim1, dim2)` is `x`.
Tensor diag_embed(const Tensor& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);

/// `pad` holds how much to add before and after each dimension, starting with the last. A negative amount crops.
Tensor constant_pad_nd(const Tensor& x, IntArrayRef pad, const Scalar& value = 0);

/// Views of vectors, each expanded to the grid that they span. `indexing` is "ij", or "xy" to swap the first two axes.
std::vector<Tensor> meshgrid(TensorList tensors, std::string_view indexing = "ij");

/// The functions above as methods, and their forms in place.
class RearrangementMethods {
 public:
  Tensor tile(IntArrayRef repeats) const;
  Tensor repeat_interleave(int64_t repeats, optional<int64_t> dim = nullopt) const;
  Tensor repeat_interleave(const Tensor& repeats, optional<int64_t> dim = nullopt,
                           optional<int64_t> output_size = nullopt) const;
  Tensor flip(IntArrayRef dims) const;
  Tensor fliplr() const;
  Tensor flipud() const;
  Tensor rot90(int64_t k = 1, IntArrayRef dims = {0, 1}) const;
  Tensor roll(IntArrayRef shifts, IntArrayRef dims = {}) const;
  Tensor tril(int64_t diagonal = 0) const;
  Tensor triu(int64_t diagonal = 0) const;
  Tensor diag(int64_t diagonal = 0) const;
  Tensor diag_embed(int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) const;

  /// The whole tensor, `repeats[d]` times along each dimension. Extra counts add dimensions at the front.
  Tensor repeat(IntArrayRef repeats) const;
  /// `tril` and `triu`, written to this tensor.
  Tensor& tril_(int64_t diagonal = 0) const;
  Tensor& triu_(int64_t diagonal = 0) const;
  /// Sets the main diagonal of a matrix, in place.
  Tensor& fill_diagonal_(const Scalar& value) const;
};

}  // namespace astern
#pragma GCC visibility pop
