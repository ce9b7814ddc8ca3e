// Other layouts over a tensor's storage. They copy nothing, so a write to a view is a write to the tensor.
// A negative dimension or index counts from the end.
#pragma once

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// The same elements in row-major order, in another shape: a view if the strides allow one, and otherwise a copy. One
/// size may be -1, to be worked out from the rest.
Tensor reshape(const Tensor& x, IntArrayRef shape);
/// `reshape` that merges the dimensions from `start_dim` to `end_dim`, both included.
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
/// Splits `dim` into `sizes`, one of which may be -1. Always a view.
Tensor unflatten(const Tensor& x, int64_t dim, IntArrayRef sizes);
/// One dimension, and always contiguous: a copy if `x` is not.
Tensor ravel(const Tensor& x);

/// Dimensions in another order. `t` takes at most two.
Tensor t(const Tensor& x);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
Tensor swapaxes(const Tensor& x, int64_t dim0, int64_t dim1);
Tensor swapdims(const Tensor& x, int64_t dim0, int64_t dim1);
/// Dimension `i` of the result is `dims[i]` of `x`. Each must be named once.
Tensor permute(const Tensor& x, IntArrayRef dims);
/// Puts each `source` dimension at its `destination`. The others keep their order.
Tensor movedim(const Tensor& x, int64_t source, int64_t destination);
Tensor movedim(const Tensor& x, IntArrayRef source, IntArrayRef destination);

/// Removes dimensions of size 1: all of them, or those among the given ones. `unsqueeze` adds one.
Tensor squeeze(const Tensor& x);
Tensor squeeze(const Tensor& x, int64_t dim);
Tensor squeeze(const Tensor& x, IntArrayRef dims);
Tensor unsqueeze(const Tensor& x, int64_t dim);
/// `x` itself if it has that many dimensions. Otherwise `[n]` becomes `[1, n]`, and `[m, n]` becomes `[m, n, 1]`.
Tensor atleast_1d(const Tensor& x);
Tensor atleast_2d(const Tensor& x);
Tensor atleast_3d(const Tensor& x);

/// Repeats elements by stride 0. A size of -1 keeps the present one.
Tensor broadcast_to(const Tensor& x, IntArrayRef sizes);
/// Each tensor, expanded to the shape that they all broadcast to.
std::vector<Tensor> broadcast_tensors(TensorList tensors);

/// Part of one dimension. `slice` clamps its bounds, as Python does, and needs a positive step; the others throw if
/// they would reach past the end. `select` drops the dimension.
Tensor slice(const Tensor& x, int64_t dim = 0, optional<int64_t> start = nullopt, optional<int64_t> end = nullopt,
             int64_t step = 1);
Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
Tensor select(const Tensor& x, int64_t dim, int64_t index);

/// Replaces `dim1` and `dim2` by a last dimension, along which the second index exceeds the first by `offset`.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1);

/// Consecutive pieces. The last of `split` and `chunk` may be smaller, and `chunk` may give fewer than it is asked for.
std::vector<Tensor> split(const Tensor& x, int64_t split_size, int64_t dim = 0);
std::vector<Tensor> split(const Tensor& x, IntArrayRef split_sizes, int64_t dim = 0);
std::vector<Tensor> split_with_sizes(const Tensor& x, IntArrayRef split_sizes, int64_t dim = 0);
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
/// `select(x, dim, i)` for each `i`, so the pieces lack that dimension.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);
/// Exactly `sections` pieces, of which the first may be one longer; or the slices between `indices`.
std::vector<Tensor> tensor_split(const Tensor& x, int64_t sections, int64_t dim = 0);
std::vector<Tensor> tensor_split(const Tensor& x, IntArrayRef indices, int64_t dim = 0);

/// Any layout that fits the storage, with no negative stride. The offset counts from the start of the storage, and is
/// `x`'s by default. Code that calls it cannot be compiled, though its backward can.
Tensor as_strided(const Tensor& x, IntArrayRef sizes, IntArrayRef strides, optional<int64_t> storage_offset = nullopt);

/// The whole tensor.
Tensor alias(const Tensor& x);

/// The functions above as methods, and the views that are only methods.
class ViewMethods {
 public:
  Tensor reshape(IntArrayRef shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, IntArrayRef sizes) const;
  Tensor ravel() const;
  Tensor t() const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor swapaxes(int64_t dim0, int64_t dim1) const;
  Tensor swapdims(int64_t dim0, int64_t dim1) const;
  Tensor permute(IntArrayRef dims) const;
  Tensor movedim(int64_t source, int64_t destination) const;
  Tensor movedim(IntArrayRef source, IntArrayRef destination) const;
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const;
  Tensor squeeze(IntArrayRef dims) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor broadcast_to(IntArrayRef sizes) const;
  Tensor slice(int64_t dim = 0, optional<int64_t> start = nullopt, optional<int64_t> end = nullopt,
               int64_t step = 1) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor diagonal(int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const;
  std::vector<Tensor> split(int64_t split_size, int64_t dim = 0) const;
  std::vector<Tensor> split(IntArrayRef split_sizes, int64_t dim = 0) const;
  std::vector<Tensor> split_with_sizes(IntArrayRef split_sizes, int64_t dim = 0) const;
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;
  std::vector<Tensor> tensor_split(int64_t sections, int64_t dim = 0) const;
  std::vector<Tensor> tensor_split(IntArrayRef indices, int64_t dim = 0) const;
  Tensor as_strided(IntArrayRef sizes, IntArrayRef strides, optional<int64_t> storage_offset = nullopt) const;
  Tensor alias() const;

  /// As `reshape`, but throws rather than copy.
  Tensor view(IntArrayRef shape) const;
  Tensor view_as(const Tensor& other) const;
  /// `reshape` to `other`'s shape, so it may copy.
  Tensor reshape_as(const Tensor& other) const;
  /// As `broadcast_to`.
  Tensor expand(IntArrayRef sizes) const;
  Tensor expand_as(const Tensor& other) const;
  /// Swaps the last two dimensions.
  Tensor mT() const;
  /// Windows of `size` elements, `step` apart. `dim` counts the windows, and a new last dimension runs along each.
  Tensor unfold(int64_t dim, int64_t size, int64_t step) const;

  /// `select(0, index)`. A tensor index is a 0-dim integer, whose value is read.
  Tensor operator[](int64_t index) const;
  Tensor operator[](const Tensor& index) const;

  /// These change this tensor's own layout.
  Tensor& t_() const;
  Tensor& transpose_(int64_t dim0, int64_t dim1) const;
  Tensor& squeeze_() const;
  Tensor& squeeze_(int64_t dim) const;
  Tensor& squeeze_(IntArrayRef dims) const;
  Tensor& unsqueeze_(int64_t dim) const;
};

}  // namespace astern
#pragma GCC visibility pop
