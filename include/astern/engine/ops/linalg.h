// Contractions, norms and distances. Factorisations are in solvers.h.
#pragma once

#include <string_view>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// A sum of products, as in "bij,bjk->bik". Letters name dimensions, "..." stands for the rest, and a size of 1
/// broadcasts. With no "->", the result has "..." and then the letters that occur once, in alphabetical order. The
/// operands are multiplied from left to right.
Tensor einsum(std::string_view equation, TensorList tensors);

/// Sums the products over `a_dims` and `b_dims`, pair by pair. The result has `a`'s other dimensions and then `b`'s.
Tensor tensordot(const Tensor& a, const Tensor& b, IntArrayRef a_dims, IntArrayRef b_dims);

/// `cross`, along the last dimension by default.
Tensor linalg_cross(const Tensor& a, const Tensor& b, int64_t dim = -1);

/// `norm` under its newer name.
Tensor linalg_vector_norm(const Tensor& x, const Scalar& ord = 2, OptionalIntArrayRef dims = nullopt,
                          bool keepdim = false, optional<Dtype> dtype = nullopt);
/// `ord` is "fro"; 1 or -1 for the largest or smallest sum of a column; an infinity for that of a row; or 2, -2 or
/// "nuc" for the largest, the smallest or the sum of the singular values.
Tensor linalg_matrix_norm(const Tensor& x, const Scalar& ord, IntArrayRef dims = {-2, -1}, bool keepdim = false,
                          optional<Dtype> dtype = nullopt);
Tensor linalg_matrix_norm(const Tensor& x, std::string_view ord = "fro", IntArrayRef dims = {-2, -1},
                          bool keepdim = false, optional<Dtype> dtype = nullopt);
/// The matrix norm if there is an `ord` and there are two dimensions to reduce, and otherwise the vector norm.
Tensor linalg_norm(const Tensor& x, const optional<Scalar>& ord = nullopt, OptionalIntArrayRef dims = nullopt,
                   bool keepdim = false, optional<Dtype> dtype = nullopt);
Tensor linalg_norm(const Tensor& x, std::string_view ord, OptionalIntArrayRef dims = nullopt, bool keepdim = false,
                   optional<Dtype> dtype = nullopt);

/// The `p`-norm distance from each row of `a` to each row of `b`; batches broadcast. For `p` = 2, a matrix product is
/// faster and less accurate: `compute_mode` 1 always uses one, 2 never does, and 0 does for more than 25 rows.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2, optional<int64_t> compute_mode = nullopt);

/// The covariances of the rows, whose columns are observations, and their correlations. `fweights` says how often each
/// observation counts, and `aweights` how reliable it is.
Tensor cov(const Tensor& x, int64_t correction = 1, const optional<Tensor>& fweights = {},
           const optional<Tensor>& aweights = {});
Tensor corrcoef(const Tensor& x);

/// As `addmm`, for the outer product of two vectors, and for the sum of a batch's products.
Tensor addr(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);
Tensor addbmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);

/// A matrix with these along its diagonal. A vector counts as a row.
Tensor block_diag(TensorList tensors);

}  // namespace astern
#pragma GCC visibility pop
