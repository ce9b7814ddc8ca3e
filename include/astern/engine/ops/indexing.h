// Reading and writing the elements that index tensors name. An index out of range throws, and changes nothing. Where
// one place is assigned twice, the later value stays.
#pragma once

#include <string_view>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

namespace indexing {
class TensorIndex;
}

/// Python's `x[indices]`; see `TensorIndex`. It is a view unless there are tensors or bools among the indices.
Tensor index(const Tensor& x, ArrayRef<indexing::TensorIndex> indices);
/// A copy of `x` after `x[indices] = values`, or `+=` for each occurrence if `accumulate`. `values` broadcasts.
Tensor index_put(const Tensor& x, ArrayRef<indexing::TensorIndex> indices, const Tensor& values,
                 bool accumulate = false);

/// These read or change whole slices along `dim`, one for each element of the vector `index`. Only `index_fill` takes
/// negative indices.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1);
Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value);
Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& value);

/// These read or change one element for each of `index`: the one at the same position, but with that index along
/// `dim`. `index` has `x`'s number of dimensions, and no negative element. `sparse_grad` throws.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index, bool sparse_grad = false);
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value);
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
/// `reduce` is "add" or "multiply".
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce);
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce);
/// Combines what meets in one place by "sum", "prod", "mean", "amax" or "amin". `x`'s own element takes part if
/// `include_self`.
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                      bool include_self = true);
/// As `gather`, but the other dimensions broadcast. With no `dim`, both are flattened.
Tensor take_along_dim(const Tensor& x, const Tensor& index, optional<int64_t> dim = nullopt);
/// Elements of the flattened `x`, in `index`'s shape. A negative index counts from the end.
Tensor take(const Tensor& x, const Tensor& index);
/// A copy of `x` with the first elements of `source`, in row-major order, where `mask` is true.
Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& source);

/// The elements where `mask` is true; the two broadcast. And the indices of those that are not zero, one row each.
/// The shapes depend on values, so code that calls these cannot be compiled, though its backward can.
Tensor masked_select(const Tensor& x, const Tensor& mask);
Tensor nonzero(const Tensor& x);
/// The columns of `nonzero`, which can serve as indices.
std::vector<Tensor> where(const Tensor& condition);

/// Adds a last dimension that is 1 at each label and 0 elsewhere. By default it is as long as the labels need.
Tensor one_hot(const Tensor& labels, int64_t num_classes = -1);

/// The rows of `weight` that `indices` name. Row `padding_idx` gets no gradient. With `scale_grad_by_freq`, a row's
/// gradient is divided by the number of its uses. There are no sparse gradients, so `sparse` throws.
Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx = -1, bool scale_grad_by_freq = false,
                 bool sparse = false);

/// The functions above as methods, and their forms in place.
class IndexingMethods {
 public:
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor index_put(ArrayRef<indexing::TensorIndex> indices, const Tensor& values, bool accumulate = false) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const;
  Tensor index_copy(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor index_fill(int64_t dim, const Tensor& index, const Scalar& value) const;
  Tensor index_fill(int64_t dim, const Tensor& index, const Tensor& value) const;
  Tensor gather(int64_t dim, const Tensor& index, bool sparse_grad = false) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Scalar& value) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) const;
  Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor take_along_dim(const Tensor& index, optional<int64_t> dim = nullopt) const;
  Tensor scatter_reduce(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                        bool include_self = true) const;
  Tensor take(const Tensor& index) const;
  Tensor masked_scatter(const Tensor& mask, const Tensor& source) const;
  Tensor masked_select(const Tensor& mask) const;
  Tensor nonzero() const;

  /// These write to this tensor what the functions return as a copy.
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values, bool accumulate = false) const;
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& value) const;
  Tensor& index_add_(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const;
  Tensor& index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor& index_fill_(int64_t dim, const Tensor& index, const Scalar& value) const;
  Tensor& index_fill_(int64_t dim, const Tensor& index, const Tensor& value) const;
  Tensor& scatter_(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor& scatter_(int64_t dim, const Tensor& index, const Scalar& value) const;
  Tensor& scatter_(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce) const;
  Tensor& scatter_(int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) const;
  Tensor& scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor& scatter_reduce_(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                          bool include_self = true) const;
  Tensor& masked_scatter_(const Tensor& mask, const Tensor& source) const;
};

}  // namespace astern
#pragma GCC visibility pop
