// Products of matrices and vectors. Except in `outer` and `kron`, the operands have one dtype, which is not bool.
#pragma once

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// Matrix by matrix, batch by batch, matrix by vector, and vector by vector. They do not broadcast.
Tensor mm(const Tensor& a, const Tensor& b);
Tensor bmm(const Tensor& a, const Tensor& b);
Tensor mv(const Tensor& a, const Tensor& b);
Tensor dot(const Tensor& a, const Tensor& b);
/// The matrix of `a[i] * b[j]`.
Tensor outer(const Tensor& a, const Tensor& b);
/// Sums over the last dimension of both, and keeps all the others. A 0-dim operand just scales.
Tensor inner(const Tensor& a, const Tensor& b);
/// The Kronecker product: a block `a[i] * b` for each element of `a`.
Tensor kron(const Tensor& a, const Tensor& b);
/// The cross product along `dim`, which has size 3 and is by default the first that does. The others broadcast.
Tensor cross(const Tensor& a, const Tensor& b, optional<int64_t> dim = nullopt);

/// `beta * x + alpha * product`, where `x` broadcasts to the product. A factor of 0 drops its term, even a NaN.
Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);
Tensor baddbmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);
Tensor addmv(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);

/// Multiplies the last two dimensions and broadcasts the others. A vector counts as a row on the left and a column on
/// the right, and that dimension is left out of the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `matmul(input, weight.t()) + bias`. The bias may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight);
Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias);

/// The functions above as methods, and their forms in place.
class ProductMethods {
 public:
  Tensor mm(const Tensor& b) const;
  Tensor bmm(const Tensor& b) const;
  Tensor mv(const Tensor& b) const;
  Tensor dot(const Tensor& b) const;
  Tensor outer(const Tensor& b) const;
  Tensor inner(const Tensor& b) const;
  Tensor kron(const Tensor& b) const;
  Tensor cross(const Tensor& b, optional<int64_t> dim = nullopt) const;
  Tensor addmm(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor baddbmm(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor addmv(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor matmul(const Tensor& b) const;

  /// These write the result to this tensor, which must already have the product's shape.
  Tensor& addmm_(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor& baddbmm_(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor& addmv_(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
};

}  // namespace astern
#pragma GCC visibility pop
