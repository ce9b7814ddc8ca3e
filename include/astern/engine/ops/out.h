// Ops that write their result to `out`, and return that. It is resized only if it is empty, and must have a dtype of no
// lower kind than the result's. They cannot be differentiated.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// The ops of pointwise.h. The result is computed before it is written, so `out` may be an operand.
Tensor& add_out(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& alpha = 1);
Tensor& sub_out(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& alpha = 1);
Tensor& mul_out(const Tensor& out, const Tensor& self, const Tensor& other);
Tensor& div_out(const Tensor& out, const Tensor& self, const Tensor& other);
Tensor& maximum_out(const Tensor& out, const Tensor& self, const Tensor& other);
Tensor& minimum_out(const Tensor& out, const Tensor& self, const Tensor& other);
Tensor& addcmul_out(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                    const Scalar& value = 1);
Tensor& addcdiv_out(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                    const Scalar& value = 1);
Tensor& pow_out(const Tensor& out, const Tensor& self, const Scalar& exponent);
Tensor& clamp_out(const Tensor& out, const Tensor& self, const optional<Scalar>& min,
                  const optional<Scalar>& max = nullopt);
Tensor& where_out(const Tensor& out, const Tensor& condition, const Tensor& self, const Tensor& other);

/// The same for those of one operand.
Tensor& neg_out(const Tensor& out, const Tensor& self);
Tensor& abs_out(const Tensor& out, const Tensor& self);
Tensor& sqrt_out(const Tensor& out, const Tensor& self);
Tensor& exp_out(const Tensor& out, const Tensor& self);
Tensor& log_out(const Tensor& out, const Tensor& self);
Tensor& sin_out(const Tensor& out, const Tensor& self);
Tensor& cos_out(const Tensor& out, const Tensor& self);
Tensor& tanh_out(const Tensor& out, const Tensor& self);
Tensor& sigmoid_out(const Tensor& out, const Tensor& self);

/// The ops of products.h. Here too `out` may be an operand.
Tensor& mm_out(const Tensor& out, const Tensor& a, const Tensor& b);
Tensor& bmm_out(const Tensor& out, const Tensor& a, const Tensor& b);
Tensor& mv_out(const Tensor& out, const Tensor& a, const Tensor& b);
Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b);
Tensor& addmm_out(const Tensor& out, const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta = 1,
                  const Scalar& alpha = 1);

/// These two convert `x` to `out`'s dtype first.
Tensor& sum_out(const Tensor& out, const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false);
Tensor& mean_out(const Tensor& out, const Tensor& x, OptionalIntArrayRef dims, bool keepdim = false);
/// The ops of rearrangements.h and indexing.h.
Tensor& cat_out(const Tensor& out, TensorList tensors, int64_t dim = 0);
Tensor& stack_out(const Tensor& out, TensorList tensors, int64_t dim = 0);
Tensor& index_select_out(const Tensor& out, const Tensor& x, int64_t dim, const Tensor& index);
Tensor& gather_out(const Tensor& out, const Tensor& x, int64_t dim, const Tensor& index);

}  // namespace astern
#pragma GCC visibility pop
