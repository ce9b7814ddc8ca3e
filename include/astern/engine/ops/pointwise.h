// Arithmetic, element by element. Operands broadcast, and their dtypes are promoted as `result_type` says. A name that
// ends in `_` writes the result to `self`, which must already have its shape, and a dtype of no lower kind.
#pragma once

#include <optional>
#include <string_view>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// `self + alpha * other`, `self - alpha * other` and `other - alpha * self`.
Tensor add(const Tensor& self, const Tensor& other, const Scalar& alpha = 1);
Tensor add(const Tensor& self, const Scalar& other, const Scalar& alpha = 1);
Tensor sub(const Tensor& self, const Tensor& other, const Scalar& alpha = 1);
Tensor sub(const Tensor& self, const Scalar& other, const Scalar& alpha = 1);
Tensor rsub(const Tensor& self, const Tensor& other, const Scalar& alpha = 1);
Tensor rsub(const Tensor& self, const Scalar& other, const Scalar& alpha = 1);
/// `self * other`.
Tensor mul(const Tensor& self, const Tensor& other);
Tensor mul(const Tensor& self, const Scalar& other);

/// True division, which makes integers floating-point; or the quotient rounded by "trunc" or "floor".
Tensor div(const Tensor& self, const Tensor& other);
Tensor div(const Tensor& self, const Scalar& other);
Tensor div(const Tensor& self, const Tensor& other, std::optional<std::string_view> rounding_mode);
Tensor div(const Tensor& self, const Scalar& other, std::optional<std::string_view> rounding_mode);
/// `div` with "floor".
Tensor floor_divide(const Tensor& self, const Tensor& other);
Tensor floor_divide(const Tensor& self, const Scalar& other);

/// A remainder has the sign of `other`; `fmod` has that of `self`. Both throw on an integer zero.
Tensor remainder(const Tensor& self, const Tensor& other);
Tensor remainder(const Tensor& self, const Scalar& other);
Tensor remainder(const Scalar& self, const Tensor& other);
Tensor fmod(const Tensor& self, const Tensor& other);
Tensor fmod(const Tensor& self, const Scalar& other);

/// A Scalar exponent is compiled into the kernel. Pass a 0-dim tensor for one that keeps changing.
Tensor pow(const Tensor& self, const Tensor& exponent);
Tensor pow(const Tensor& self, const Scalar& exponent);
Tensor pow(const Scalar& self, const Tensor& exponent);
/// `pow(self, 2)`.
Tensor square(const Tensor& self);
Tensor& square_(const Tensor& self);

/// These keep the dtype. `round` takes ties to even.
Tensor neg(const Tensor& self);
Tensor& neg_(const Tensor& self);
Tensor abs(const Tensor& self);
Tensor& abs_(const Tensor& self);
Tensor sign(const Tensor& self);
Tensor floor(const Tensor& self);
Tensor& floor_(const Tensor& self);
Tensor ceil(const Tensor& self);
Tensor& ceil_(const Tensor& self);
Tensor round(const Tensor& self);
Tensor& round_(const Tensor& self);
Tensor trunc(const Tensor& self);
Tensor& trunc_(const Tensor& self);
/// `self - trunc(self)`, so it has `self`'s sign. It takes only floating-point tensors.
Tensor frac(const Tensor& self);
Tensor& frac_(const Tensor& self);
/// To that many decimal places, which may be negative. It takes only floating-point tensors.
Tensor round(const Tensor& self, int64_t decimals);

/// These give the default dtype for integers.
Tensor reciprocal(const Tensor& self);
Tensor& reciprocal_(const Tensor& self);
Tensor sqrt(const Tensor& self);
Tensor& sqrt_(const Tensor& self);
Tensor rsqrt(const Tensor& self);
Tensor& rsqrt_(const Tensor& self);
Tensor exp(const Tensor& self);
Tensor& exp_(const Tensor& self);
Tensor exp2(const Tensor& self);
Tensor& exp2_(const Tensor& self);
Tensor expm1(const Tensor& self);
Tensor& expm1_(const Tensor& self);
Tensor log(const Tensor& self);
Tensor& log_(const Tensor& self);
Tensor log2(const Tensor& self);
Tensor& log2_(const Tensor& self);
Tensor log10(const Tensor& self);
Tensor& log10_(const Tensor& self);
Tensor log1p(const Tensor& self);
Tensor& log1p_(const Tensor& self);
Tensor sin(const Tensor& self);
Tensor& sin_(const Tensor& self);
Tensor cos(const Tensor& self);
Tensor& cos_(const Tensor& self);
Tensor tan(const Tensor& self);
Tensor& tan_(const Tensor& self);
Tensor asin(const Tensor& self);
Tensor& asin_(const Tensor& self);
Tensor acos(const Tensor& self);
Tensor& acos_(const Tensor& self);
Tensor atan(const Tensor& self);
Tensor& atan_(const Tensor& self);
Tensor sinh(const Tensor& self);
Tensor& sinh_(const Tensor& self);
Tensor cosh(const Tensor& self);
Tensor& cosh_(const Tensor& self);
Tensor tanh(const Tensor& self);
Tensor& tanh_(const Tensor& self);
Tensor asinh(const Tensor& self);
Tensor& asinh_(const Tensor& self);
Tensor acosh(const Tensor& self);
Tensor& acosh_(const Tensor& self);
Tensor atanh(const Tensor& self);
Tensor& atanh_(const Tensor& self);
Tensor deg2rad(const Tensor& self);
Tensor& deg2rad_(const Tensor& self);
Tensor rad2deg(const Tensor& self);
Tensor& rad2deg_(const Tensor& self);
Tensor sigmoid(const Tensor& self);
Tensor& sigmoid_(const Tensor& self);
Tensor erf(const Tensor& self);
Tensor& erf_(const Tensor& self);
Tensor erfc(const Tensor& self);
Tensor& erfc_(const Tensor& self);
Tensor erfinv(const Tensor& self);
/// The angle of the point `(other, self)`, from -pi to pi.
Tensor atan2(const Tensor& self, const Tensor& other);
/// `sqrt(self^2 + other^2)` and `log(exp(self) + exp(other))`, computed so that large elements do not overflow.
Tensor hypot(const Tensor& self, const Tensor& other);
Tensor logaddexp(const Tensor& self, const Tensor& other);

/// The logarithm of the gamma function's magnitude, and its derivative. In float64 the error is a few units in the last
/// place, or about 1e-15 near a root that is no whole number.
Tensor lgamma(const Tensor& self);
Tensor digamma(const Tensor& self);

/// The inverse of `sigmoid`. With `eps`, `self` is first clamped to `[eps, 1 - eps]`.
Tensor logit(const Tensor& self, std::optional<double> eps = std::nullopt);
Tensor& logit_(const Tensor& self, std::optional<double> eps = std::nullopt);

/// `self * log(other)`, but 0 where `self` is 0 and `other` is not NaN.
Tensor xlogy(const Tensor& self, const Tensor& other);
Tensor xlogy(const Tensor& self, const Scalar& other);
Tensor xlogy(const Scalar& self, const Tensor& other);

/// NaN wins. A tie shares the gradient equally.
Tensor maximum(const Tensor& self, const Tensor& other);
Tensor minimum(const Tensor& self, const Tensor& other);
/// The same, but NaN loses.
Tensor fmax(const Tensor& self, const Tensor& other);
Tensor fmin(const Tensor& self, const Tensor& other);

/// At least one bound is needed. If `min > max`, the result is `max`.
Tensor clamp(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt);
Tensor& clamp_(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt);
Tensor clamp(const Tensor& self, const std::optional<Tensor>& min, const std::optional<Tensor>& max);
Tensor& clamp_(const Tensor& self, const std::optional<Tensor>& min, const std::optional<Tensor>& max);
Tensor clamp(const Tensor& self, const std::optional<Tensor>& min);
Tensor& clamp_(const Tensor& self, const std::optional<Tensor>& min);
Tensor clamp_min(const Tensor& self, const Scalar& min);
Tensor& clamp_min_(const Tensor& self, const Scalar& min);
Tensor clamp_min(const Tensor& self, const Tensor& min);
Tensor& clamp_min_(const Tensor& self, const Tensor& min);
Tensor clamp_max(const Tensor& self, const Scalar& max);
Tensor& clamp_max_(const Tensor& self, const Scalar& max);
Tensor clamp_max(const Tensor& self, const Tensor& max);
Tensor& clamp_max_(const Tensor& self, const Tensor& max);
Tensor clip(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt);
Tensor& clip_(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt);

/// `self + weight * (end - self)`, exact at both ends.
Tensor lerp(const Tensor& self, const Tensor& end, const Scalar& weight);
Tensor lerp(const Tensor& self, const Tensor& end, const Tensor& weight);

/// `self + value * tensor1 * tensor2` and `self + value * tensor1 / tensor2`.
Tensor addcmul(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1);
Tensor addcdiv(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1);

/// `self` where the bool `condition` holds, and `other` elsewhere.
Tensor where(const Tensor& condition, const Tensor& self, const Tensor& other);
Tensor where(const Tensor& condition, const Tensor& self, const Scalar& other);
Tensor where(const Tensor& condition, const Scalar& self, const Tensor& other);
Tensor where(const Tensor& condition, const Scalar& self, const Scalar& other);

/// `value`, a number or a 0-dim tensor, where the bool `mask` holds. The dtype stays.
Tensor masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value);
Tensor masked_fill(const Tensor& self, const Tensor& mask, const Tensor& value);

/// Replaces NaN, by default with 0, and the infinities, by default with the furthest finite values.
Tensor nan_to_num(const Tensor& self, std::optional<double> nan = std::nullopt,
                  std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt);
Tensor& nan_to_num_(const Tensor& self, std::optional<double> nan = std::nullopt,
                    std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt);

/// `max(self, 0)`.
Tensor relu(const Tensor& self);
Tensor& relu_(const Tensor& self);

/// The dtype in which the two are combined. Of the kinds bool, integer and floating-point, the highest wins. Within it,
/// a tensor with dimensions decides before a 0-dim one, and that before a number.
Dtype result_type(const Tensor& a, const Tensor& b);
Dtype result_type(const Tensor& a, const Scalar& b);

/// The functions above as methods, and their in-place forms.
class PointwiseMethods {
 public:
  Tensor add(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor add(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor& add_(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor& add_(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor sub(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor sub(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor& sub_(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor& sub_(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor mul(const Tensor& other) const;
  Tensor mul(const Scalar& other) const;
  Tensor& mul_(const Tensor& other) const;
  Tensor& mul_(const Scalar& other) const;
  Tensor div(const Tensor& other) const;
  Tensor div(const Scalar& other) const;
  Tensor& div_(const Tensor& other) const;
  Tensor& div_(const Scalar& other) const;
  Tensor div(const Tensor& other, std::optional<std::string_view> rounding_mode) const;
  Tensor div(const Scalar& other, std::optional<std::string_view> rounding_mode) const;
  Tensor& div_(const Tensor& other, std::optional<std::string_view> rounding_mode) const;
  Tensor& div_(const Scalar& other, std::optional<std::string_view> rounding_mode) const;
  Tensor floor_divide(const Tensor& other) const;
  Tensor floor_divide(const Scalar& other) const;
  Tensor& floor_divide_(const Tensor& other) const;
  Tensor& floor_divide_(const Scalar& other) const;
  Tensor remainder(const Tensor& other) const;
  Tensor remainder(const Scalar& other) const;
  Tensor& remainder_(const Tensor& other) const;
  Tensor& remainder_(const Scalar& other) const;
  Tensor fmod(const Tensor& other) const;
  Tensor fmod(const Scalar& other) const;
  Tensor& fmod_(const Tensor& other) const;
  Tensor& fmod_(const Scalar& other) const;
  Tensor pow(const Tensor& exponent) const;
  Tensor pow(const Scalar& exponent) const;
  Tensor& pow_(const Tensor& exponent) const;
  Tensor& pow_(const Scalar& exponent) const;
  Tensor square() const;
  Tensor& square_() const;
  Tensor neg() const;
  Tensor& neg_() const;
  Tensor abs() const;
  Tensor& abs_() const;
  Tensor sign() const;
  Tensor& sign_() const;
  Tensor floor() const;
  Tensor& floor_() const;
  Tensor ceil() const;
  Tensor& ceil_() const;
  Tensor round() const;
  Tensor& round_() const;
  Tensor round(int64_t decimals) const;
  Tensor trunc() const;
  Tensor& trunc_() const;
  Tensor frac() const;
  Tensor& frac_() const;
  Tensor reciprocal() const;
  Tensor& reciprocal_() const;
  Tensor sqrt() const;
  Tensor& sqrt_() const;
  Tensor rsqrt() const;
  Tensor& rsqrt_() const;
  Tensor exp() const;
  Tensor& exp_() const;
  Tensor exp2() const;
  Tensor& exp2_() const;
  Tensor expm1() const;
  Tensor& expm1_() const;
  Tensor log() const;
  Tensor& log_() const;
  Tensor log2() const;
  Tensor& log2_() const;
  Tensor log10() const;
  Tensor& log10_() const;
  Tensor log1p() const;
  Tensor& log1p_() const;
  Tensor sin() const;
  Tensor& sin_() const;
  Tensor cos() const;
  Tensor& cos_() const;
  Tensor tan() const;
  Tensor& tan_() const;
  Tensor asin() const;
  Tensor& asin_() const;
  Tensor acos() const;
  Tensor& acos_() const;
  Tensor atan() const;
  Tensor& atan_() const;
  Tensor sinh() const;
  Tensor& sinh_() const;
  Tensor cosh() const;
  Tensor& cosh_() const;
  Tensor tanh() const;
  Tensor& tanh_() const;
  Tensor asinh() const;
  Tensor& asinh_() const;
  Tensor acosh() const;
  Tensor& acosh_() const;
  Tensor atanh() const;
  Tensor& atanh_() const;
  Tensor deg2rad() const;
  Tensor& deg2rad_() const;
  Tensor rad2deg() const;
  Tensor& rad2deg_() const;
  Tensor sigmoid() const;
  Tensor& sigmoid_() const;
  Tensor erf() const;
  Tensor& erf_() const;
  Tensor erfc() const;
  Tensor& erfc_() const;
  Tensor erfinv() const;
  Tensor& erfinv_() const;
  Tensor lgamma() const;
  Tensor& lgamma_() const;
  Tensor digamma() const;
  Tensor& digamma_() const;
  Tensor atan2(const Tensor& other) const;
  Tensor& atan2_(const Tensor& other) const;
  Tensor hypot(const Tensor& other) const;
  Tensor& hypot_(const Tensor& other) const;
  Tensor logaddexp(const Tensor& other) const;
  Tensor logit(std::optional<double> eps = std::nullopt) const;
  Tensor& logit_(std::optional<double> eps = std::nullopt) const;
  Tensor xlogy(const Tensor& other) const;
  Tensor xlogy(const Scalar& other) const;
  Tensor& xlogy_(const Tensor& other) const;
  Tensor& xlogy_(const Scalar& other) const;
  Tensor maximum(const Tensor& other) const;
  Tensor minimum(const Tensor& other) const;
  Tensor fmax(const Tensor& other) const;
  Tensor fmin(const Tensor& other) const;
  Tensor clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const;
  Tensor& clamp_(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const;
  Tensor clamp(const std::optional<Tensor>& min, const std::optional<Tensor>& max) const;
  Tensor& clamp_(const std::optional<Tensor>& min, const std::optional<Tensor>& max) const;
  Tensor clamp(const std::optional<Tensor>& min) const;
  Tensor& clamp_(const std::optional<Tensor>& min) const;
  Tensor clamp_min(const Scalar& min) const;
  Tensor& clamp_min_(const Scalar& min) const;
  Tensor clamp_min(const Tensor& min) const;
  Tensor& clamp_min_(const Tensor& min) const;
  Tensor clamp_max(const Scalar& max) const;
  Tensor& clamp_max_(const Scalar& max) const;
  Tensor clamp_max(const Tensor& max) const;
  Tensor& clamp_max_(const Tensor& max) const;
  Tensor clip(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const;
  Tensor& clip_(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const;
  Tensor lerp(const Tensor& end, const Scalar& weight) const;
  Tensor& lerp_(const Tensor& end, const Scalar& weight) const;
  Tensor lerp(const Tensor& end, const Tensor& weight) const;
  Tensor& lerp_(const Tensor& end, const Tensor& weight) const;
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor& addcmul_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor& addcdiv_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  /// This tensor where `condition` holds, and `other` elsewhere.
  Tensor where(const Tensor& condition, const Tensor& other) const;
  Tensor where(const Tensor& condition, const Scalar& other) const;

  Tensor masked_fill(const Tensor& mask, const Scalar& value) const;
  Tensor& masked_fill_(const Tensor& mask, const Scalar& value) const;
  Tensor masked_fill(const Tensor& mask, const Tensor& value) const;
  Tensor& masked_fill_(const Tensor& mask, const Tensor& value) const;
  Tensor nan_to_num(std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt,
                    std::optional<double> neginf = std::nullopt) const;
  Tensor& nan_to_num_(std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt,
                      std::optional<double> neginf = std::nullopt) const;
  Tensor relu() const;
  Tensor& relu_() const;
};

}  // namespace astern
#pragma GCC visibility pop
