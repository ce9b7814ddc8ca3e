// Products of matrices and vectors. Except in `outer`, the operands have one dtype, which is not bool.
#pragma once

#include "astern/engine/forward.h"

namespace astern {

/// Matrix by matrix, batch by batch, matrix by vector, and vector by vector. They do not broadcast.
Tensor mm(const Tensor& a, const Tensor& b);
Tensor bmm(const Tensor& a, const Tensor& b);
Tensor mv(const Tensor& a, const Tensor& b);
Tensor dot(const Tensor& a, const Tensor& b);
/// The matrix of `a[i] * b[j]`.
Tensor outer(const Tensor& a, const Tensor& b);

/// `beta * x + alpha * product`, where `x` broadcasts to the product. If `beta` is 0, a NaN in `x` is ignored.
Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);
Tensor baddbmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);
Tensor addmv(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1);

/// Multiplies the last two dimensions and broadcasts the others. A vector counts as a row on the left and a column on
/// the right, and that dimension is left out of the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `matmul(input, weight.t()) + bias`. The bias may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight);
Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias);

/// The functions above as methods.
class ProductMethods {
 public:
  Tensor mm(const Tensor& b) const;
  Tensor bmm(const Tensor& b) const;
  Tensor mv(const Tensor& b) const;
  Tensor dot(const Tensor& b) const;
  Tensor outer(const Tensor& b) const;
  Tensor addmm(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor baddbmm(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor addmv(const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor matmul(const Tensor& b) const;
};

}  // namespace astern
