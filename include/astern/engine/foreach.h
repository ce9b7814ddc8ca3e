// One op on every tensor of a list. Each gives what the loop over the single-tensor op would, derivatives included,
// even if the tensors overlap in memory. Unless a backward graph has to be recorded, dense tensors of one dtype share a
// launch.
//
// An empty list, or lists of unequal length, are an error. In-place forms bump every tensor's version.
#pragma once

#include <optional>
#include <vector>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// One number for each tensor of a list.
using ScalarList = ArrayRef<Scalar>;

/// Functions of one operand, with the dtype rules of pointwise.h. Those that end in `_` write to `self`'s tensors.
std::vector<Tensor> _foreach_abs(TensorList self);
void _foreach_abs_(TensorList self);
std::vector<Tensor> _foreach_acos(TensorList self);
void _foreach_acos_(TensorList self);
std::vector<Tensor> _foreach_asin(TensorList self);
void _foreach_asin_(TensorList self);
std::vector<Tensor> _foreach_atan(TensorList self);
void _foreach_atan_(TensorList self);
std::vector<Tensor> _foreach_ceil(TensorList self);
void _foreach_ceil_(TensorList self);
std::vector<Tensor> _foreach_cos(TensorList self);
void _foreach_cos_(TensorList self);
std::vector<Tensor> _foreach_cosh(TensorList self);
void _foreach_cosh_(TensorList self);
std::vector<Tensor> _foreach_erf(TensorList self);
void _foreach_erf_(TensorList self);
std::vector<Tensor> _foreach_exp(TensorList self);
void _foreach_exp_(TensorList self);
std::vector<Tensor> _foreach_exp2(TensorList self);
void _foreach_exp2_(TensorList self);
std::vector<Tensor> _foreach_expm1(TensorList self);
void _foreach_expm1_(TensorList self);
std::vector<Tensor> _foreach_floor(TensorList self);
void _foreach_floor_(TensorList self);
std::vector<Tensor> _foreach_frac(TensorList self);
void _foreach_frac_(TensorList self);
std::vector<Tensor> _foreach_log(TensorList self);
void _foreach_log_(TensorList self);
std::vector<Tensor> _foreach_log10(TensorList self);
void _foreach_log10_(TensorList self);
std::vector<Tensor> _foreach_log1p(TensorList self);
void _foreach_log1p_(TensorList self);
std::vector<Tensor> _foreach_log2(TensorList self);
void _foreach_log2_(TensorList self);
std::vector<Tensor> _foreach_neg(TensorList self);
void _foreach_neg_(TensorList self);
std::vector<Tensor> _foreach_reciprocal(TensorList self);
void _foreach_reciprocal_(TensorList self);
std::vector<Tensor> _foreach_round(TensorList self);
void _foreach_round_(TensorList self);
std::vector<Tensor> _foreach_rsqrt(TensorList self);
void _foreach_rsqrt_(TensorList self);
std::vector<Tensor> _foreach_sigmoid(TensorList self);
void _foreach_sigmoid_(TensorList self);
std::vector<Tensor> _foreach_sign(TensorList self);
void _foreach_sign_(TensorList self);
std::vector<Tensor> _foreach_sin(TensorList self);
void _foreach_sin_(TensorList self);
std::vector<Tensor> _foreach_sinh(TensorList self);
void _foreach_sinh_(TensorList self);
std::vector<Tensor> _foreach_sqrt(TensorList self);
void _foreach_sqrt_(TensorList self);
std::vector<Tensor> _foreach_square(TensorList self);
void _foreach_square_(TensorList self);
std::vector<Tensor> _foreach_tan(TensorList self);
void _foreach_tan_(TensorList self);
std::vector<Tensor> _foreach_tanh(TensorList self);
void _foreach_tanh_(TensorList self);
std::vector<Tensor> _foreach_trunc(TensorList self);
void _foreach_trunc_(TensorList self);

/// `self[i] + alpha * other`. Here and below, a list has an operand for each tensor, and a single tensor or number
/// serves them all.
std::vector<Tensor> _foreach_add(TensorList self, TensorList other, const Scalar& alpha = 1);
void _foreach_add_(TensorList self, TensorList other, const Scalar& alpha = 1);
std::vector<Tensor> _foreach_add(TensorList self, const Tensor& other, const Scalar& alpha = 1);
void _foreach_add_(TensorList self, const Tensor& other, const Scalar& alpha = 1);
std::vector<Tensor> _foreach_add(TensorList self, const Scalar& other);
void _foreach_add_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_add(TensorList self, ScalarList other);
void _foreach_add_(TensorList self, ScalarList other);

/// `self[i] - alpha * other`.
std::vector<Tensor> _foreach_sub(TensorList self, TensorList other, const Scalar& alpha = 1);
void _foreach_sub_(TensorList self, TensorList other, const Scalar& alpha = 1);
std::vector<Tensor> _foreach_sub(TensorList self, const Tensor& other, const Scalar& alpha = 1);
void _foreach_sub_(TensorList self, const Tensor& other, const Scalar& alpha = 1);
std::vector<Tensor> _foreach_sub(TensorList self, const Scalar& other);
void _foreach_sub_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_sub(TensorList self, ScalarList other);
void _foreach_sub_(TensorList self, ScalarList other);

/// `self[i] * other`.
std::vector<Tensor> _foreach_mul(TensorList self, TensorList other);
void _foreach_mul_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_mul(TensorList self, const Tensor& other);
void _foreach_mul_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_mul(TensorList self, const Scalar& other);
void _foreach_mul_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_mul(TensorList self, ScalarList other);
void _foreach_mul_(TensorList self, ScalarList other);

/// True division, so the in-place forms need floating-point tensors.
std::vector<Tensor> _foreach_div(TensorList self, TensorList other);
void _foreach_div_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_div(TensorList self, const Tensor& other);
void _foreach_div_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_div(TensorList self, const Scalar& other);
void _foreach_div_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_div(TensorList self, ScalarList other);
void _foreach_div_(TensorList self, ScalarList other);

/// `self[i]` to the power `other`. A number is compiled into the kernel; pass a tensor for one that keeps changing.
std::vector<Tensor> _foreach_pow(TensorList self, TensorList other);
void _foreach_pow_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_pow(TensorList self, const Tensor& other);
void _foreach_pow_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_pow(TensorList self, const Scalar& other);
void _foreach_pow_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_pow(TensorList self, ScalarList other);
void _foreach_pow_(TensorList self, ScalarList other);

/// Raises the elements that are below `other` to it.
std::vector<Tensor> _foreach_clamp_min(TensorList self, TensorList other);
void _foreach_clamp_min_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_clamp_min(TensorList self, const Tensor& other);
void _foreach_clamp_min_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_clamp_min(TensorList self, const Scalar& other);
void _foreach_clamp_min_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_clamp_min(TensorList self, ScalarList other);
void _foreach_clamp_min_(TensorList self, ScalarList other);

/// Lowers the elements that are above `other` to it.
std::vector<Tensor> _foreach_clamp_max(TensorList self, TensorList other);
void _foreach_clamp_max_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_clamp_max(TensorList self, const Tensor& other);
void _foreach_clamp_max_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_clamp_max(TensorList self, const Scalar& other);
void _foreach_clamp_max_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_clamp_max(TensorList self, ScalarList other);
void _foreach_clamp_max_(TensorList self, ScalarList other);

/// The larger of each element and `other`. NaN wins, and a tie shares the gradient equally.
std::vector<Tensor> _foreach_maximum(TensorList self, TensorList other);
void _foreach_maximum_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_maximum(TensorList self, const Tensor& other);
void _foreach_maximum_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_maximum(TensorList self, const Scalar& other);
void _foreach_maximum_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_maximum(TensorList self, ScalarList other);
void _foreach_maximum_(TensorList self, ScalarList other);

/// The same for the smaller.
std::vector<Tensor> _foreach_minimum(TensorList self, TensorList other);
void _foreach_minimum_(TensorList self, TensorList other);
std::vector<Tensor> _foreach_minimum(TensorList self, const Tensor& other);
void _foreach_minimum_(TensorList self, const Tensor& other);
std::vector<Tensor> _foreach_minimum(TensorList self, const Scalar& other);
void _foreach_minimum_(TensorList self, const Scalar& other);
std::vector<Tensor> _foreach_minimum(TensorList self, ScalarList other);
void _foreach_minimum_(TensorList self, ScalarList other);

/// `self[i] + value * tensor1[i] * tensor2[i]`. `values` is a vector with a number for each tensor; it is read on the
/// host, and gets no gradient.
std::vector<Tensor> _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value = 1);
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value = 1);
std::vector<Tensor> _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value);
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value);
std::vector<Tensor> _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values);
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values);

/// The same with `tensor1[i] / tensor2[i]`.
std::vector<Tensor> _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value = 1);
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value = 1);
std::vector<Tensor> _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value);
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value);
std::vector<Tensor> _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values);
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values);

/// `self[i] + weight * (end[i] - self[i])`.
std::vector<Tensor> _foreach_lerp(TensorList self, TensorList end, TensorList weight);
void _foreach_lerp_(TensorList self, TensorList end, TensorList weight);
std::vector<Tensor> _foreach_lerp(TensorList self, TensorList end, const Scalar& weight);
void _foreach_lerp_(TensorList self, TensorList end, const Scalar& weight);
std::vector<Tensor> _foreach_lerp(TensorList self, TensorList end, ScalarList weight);
void _foreach_lerp_(TensorList self, TensorList end, ScalarList weight);

/// One base to the power of each tensor.
std::vector<Tensor> _foreach_pow(const Scalar& self, TensorList exponent);
/// A 0-dim result for each tensor: the `norm` of all its elements, or the largest of them.
std::vector<Tensor> _foreach_norm(TensorList self, const Scalar& ord = 2, std::optional<Dtype> dtype = std::nullopt);
std::vector<Tensor> _foreach_max(TensorList self);
/// Overwrite each tensor with zeros, or with `source[i]`, broadcast and converted. `non_blocking` changes nothing.
void _foreach_zero_(TensorList self);
void _foreach_copy_(TensorList self, TensorList source, bool non_blocking = false);

}  // namespace astern
#pragma GCC visibility pop
