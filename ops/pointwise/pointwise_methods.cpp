// The methods of Tensor that mean the pointwise function of the same name.
#include "engine/access.h"

namespace astern {

using engine::self;

Tensor PointwiseMethods::add(const Tensor& other, const Scalar& alpha) const {
  return astern::add(self(this), other, alpha);
}
Tensor PointwiseMethods::add(const Scalar& other, const Scalar& alpha) const {
  return astern::add(self(this), other, alpha);
}
Tensor PointwiseMethods::sub(const Tensor& other, const Scalar& alpha) const {
  return astern::sub(self(this), other, alpha);
}
Tensor PointwiseMethods::sub(const Scalar& other, const Scalar& alpha) const {
  return astern::sub(self(this), other, alpha);
}
Tensor PointwiseMethods::mul(const Tensor& other) const { return astern::mul(self(this), other); }
Tensor PointwiseMethods::mul(const Scalar& other) const { return astern::mul(self(this), other); }
Tensor PointwiseMethods::div(const Tensor& other) const { return astern::div(self(this), other); }
Tensor PointwiseMethods::div(const Scalar& other) const { return astern::div(self(this), other); }
Tensor PointwiseMethods::div(const Tensor& other, std::optional<std::string_view> rounding_mode) const {
  return astern::div(self(this), other, rounding_mode);
}
Tensor PointwiseMethods::div(const Scalar& other, std::optional<std::string_view> rounding_mode) const {
  return astern::div(self(this), other, rounding_mode);
}
Tensor PointwiseMethods::floor_divide(const Tensor& other) const { return astern::floor_divide(self(this), other); }
Tensor PointwiseMethods::floor_divide(const Scalar& other) const { return astern::floor_divide(self(this), other); }
Tensor PointwiseMethods::remainder(const Tensor& other) const { return astern::remainder(self(this), other); }
Tensor PointwiseMethods::remainder(const Scalar& other) const { return astern::remainder(self(this), other); }
Tensor PointwiseMethods::fmod(const Tensor& other) const { return astern::fmod(self(this), other); }
Tensor PointwiseMethods::fmod(const Scalar& other) const { return astern::fmod(self(this), other); }
Tensor PointwiseMethods::pow(const Tensor& exponent) const { return astern::pow(self(this), exponent); }
Tensor PointwiseMethods::pow(const Scalar& exponent) const { return astern::pow(self(this), exponent); }
Tensor PointwiseMethods::square() const { return astern::square(self(this)); }
Tensor& PointwiseMethods::square_() const { return astern::square_(self(this)); }
Tensor PointwiseMethods::neg() const { return astern::neg(self(this)); }
Tensor& PointwiseMethods::neg_() const { return astern::neg_(self(this)); }
Tensor PointwiseMethods::abs() const { return astern::abs(self(this)); }
Tensor& PointwiseMethods::abs_() const { return astern::abs_(self(this)); }
Tensor PointwiseMethods::sign() const { return astern::sign(self(this)); }
Tensor PointwiseMethods::floor() const { return astern::floor(self(this)); }
Tensor& PointwiseMethods::floor_() const { return astern::floor_(self(this)); }
Tensor PointwiseMethods::ceil() const { return astern::ceil(self(this)); }
Tensor& PointwiseMethods::ceil_() const { return astern::ceil_(self(this)); }
Tensor PointwiseMethods::round() const { return astern::round(self(this)); }
Tensor& PointwiseMethods::round_() const { return astern::round_(self(this)); }
Tensor PointwiseMethods::trunc() const { return astern::trunc(self(this)); }
Tensor& PointwiseMethods::trunc_() const { return astern::trunc_(self(this)); }
Tensor PointwiseMethods::frac() const { return astern::frac(self(this)); }
Tensor& PointwiseMethods::frac_() const { return astern::frac_(self(this)); }
Tensor PointwiseMethods::reciprocal() const { return astern::reciprocal(self(this)); }
Tensor& PointwiseMethods::reciprocal_() const { return astern::reciprocal_(self(this)); }
Tensor PointwiseMethods::sqrt() const { return astern::sqrt(self(this)); }
Tensor& PointwiseMethods::sqrt_() const { return astern::sqrt_(self(this)); }
Tensor PointwiseMethods::rsqrt() const { return astern::rsqrt(self(this)); }
Tensor& PointwiseMethods::rsqrt_() const { return astern::rsqrt_(self(this)); }
Tensor PointwiseMethods::exp() const { return astern::exp(self(this)); }
Tensor& PointwiseMethods::exp_() const { return astern::exp_(self(this)); }
Tensor PointwiseMethods::exp2() const { return astern::exp2(self(this)); }
Tensor& PointwiseMethods::exp2_() const { return astern::exp2_(self(this)); }
Tensor PointwiseMethods::expm1() const { return astern::expm1(self(this)); }
Tensor& PointwiseMethods::expm1_() const { return astern::expm1_(self(this)); }
Tensor PointwiseMethods::log() const { return astern::log(self(this)); }
Tensor& PointwiseMethods::log_() const { return astern::log_(self(this)); }
Tensor PointwiseMethods::log2() const { return astern::log2(self(this)); }
Tensor& PointwiseMethods::log2_() const { return astern::log2_(self(this)); }
Tensor PointwiseMethods::log10() const { return astern::log10(self(this)); }
Tensor& PointwiseMethods::log10_() const { return astern::log10_(self(this)); }
Tensor PointwiseMethods::log1p() const { return astern::log1p(self(this)); }
Tensor& PointwiseMethods::log1p_() const { return astern::log1p_(self(this)); }
Tensor PointwiseMethods::sin() const { return astern::sin(self(this)); }
Tensor& PointwiseMethods::sin_() const { return astern::sin_(self(this)); }
Tensor PointwiseMethods::cos() const { return astern::cos(self(this)); }
Tensor& PointwiseMethods::cos_() const { return astern::cos_(self(this)); }
Tensor PointwiseMethods::tan() const { return astern::tan(self(this)); }
Tensor& PointwiseMethods::tan_() const { return astern::tan_(self(this)); }
Tensor PointwiseMethods::asin() const { return astern::asin(self(this)); }
Tensor& PointwiseMethods::asin_() const { return astern::asin_(self(this)); }
Tensor PointwiseMethods::acos() const { return astern::acos(self(this)); }
Tensor& PointwiseMethods::acos_() const { return astern::acos_(self(this)); }
Tensor PointwiseMethods::atan() const { return astern::atan(self(this)); }
Tensor& PointwiseMethods::atan_() const { return astern::atan_(self(this)); }
Tensor PointwiseMethods::sinh() const { return astern::sinh(self(this)); }
Tensor& PointwiseMethods::sinh_() const { return astern::sinh_(self(this)); }
Tensor PointwiseMethods::cosh() const { return astern::cosh(self(this)); }
Tensor& PointwiseMethods::cosh_() const { return astern::cosh_(self(this)); }
Tensor PointwiseMethods::tanh() const { return astern::tanh(self(this)); }
Tensor& PointwiseMethods::tanh_() const { return astern::tanh_(self(this)); }
Tensor PointwiseMethods::sigmoid() const { return astern::sigmoid(self(this)); }
Tensor& PointwiseMethods::sigmoid_() const { return astern::sigmoid_(self(this)); }
Tensor PointwiseMethods::erf() const { return astern::erf(self(this)); }
Tensor& PointwiseMethods::erf_() const { return astern::erf_(self(this)); }
Tensor PointwiseMethods::atan2(const Tensor& other) const { return astern::atan2(self(this), other); }
Tensor PointwiseMethods::hypot(const Tensor& other) const { return astern::hypot(self(this), other); }
Tensor PointwiseMethods::logaddexp(const Tensor& other) const { return astern::logaddexp(self(this), other); }
Tensor PointwiseMethods::logit(std::optional<double> eps) const { return astern::logit(self(this), eps); }
Tensor& PointwiseMethods::logit_(std::optional<double> eps) const { return astern::logit_(self(this), eps); }
Tensor PointwiseMethods::xlogy(const Tensor& other) const { return astern::xlogy(self(this), other); }
Tensor PointwiseMethods::xlogy(const Scalar& other) const { return astern::xlogy(self(this), other); }
Tensor PointwiseMethods::maximum(const Tensor& other) const { return astern::maximum(self(this), other); }
Tensor PointwiseMethods::minimum(const Tensor& other) const { return astern::minimum(self(this), other); }
Tensor PointwiseMethods::clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return astern::clamp(self(this), min, max);
}
Tensor& PointwiseMethods::clamp_(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return astern::clamp_(self(this), min, max);
}
Tensor PointwiseMethods::clamp(const std::optional<Tensor>& min, const std::optional<Tensor>& max) const {
  return astern::clamp(self(this), min, max);
}
Tensor& PointwiseMethods::clamp_(const std::optional<Tensor>& min, const std::optional<Tensor>& max) const {
  return astern::clamp_(self(this), min, max);
}
Tensor PointwiseMethods::clamp(const std::optional<Tensor>& min) const { return astern::clamp(self(this), min); }
Tensor& PointwiseMethods::clamp_(const std::optional<Tensor>& min) const { return astern::clamp_(self(this), min); }
Tensor PointwiseMethods::clamp_min(const Scalar& min) const { return astern::clamp_min(self(this), min); }
Tensor& PointwiseMethods::clamp_min_(const Scalar& min) const { return astern::clamp_min_(self(this), min); }
Tensor PointwiseMethods::clamp_min(const Tensor& min) const { return astern::clamp_min(self(this), min); }
Tensor& PointwiseMethods::clamp_min_(const Tensor& min) const { return astern::clamp_min_(self(this), min); }
Tensor PointwiseMethods::clamp_max(const Scalar& max) const { return astern::clamp_max(self(this), max); }
Tensor& PointwiseMethods::clamp_max_(const Scalar& max) const { return astern::clamp_max_(self(this), max); }
Tensor PointwiseMethods::clamp_max(const Tensor& max) const { return astern::clamp_max(self(this), max); }
Tensor& PointwiseMethods::clamp_max_(const Tensor& max) const { return astern::clamp_max_(self(this), max); }
Tensor PointwiseMethods::clip(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return astern::clip(self(this), min, max);
}
Tensor& PointwiseMethods::clip_(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return astern::clip_(self(this), min, max);
}
Tensor PointwiseMethods::lerp(const Tensor& end, const Scalar& weight) const {
  return astern::lerp(self(this), end, weight);
}
Tensor PointwiseMethods::lerp(const Tensor& end, const Tensor& weight) const {
  return astern::lerp(self(this), end, weight);
}
Tensor PointwiseMethods::addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return astern::addcmul(self(this), tensor1, tensor2, value);
}
Tensor PointwiseMethods::addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  return astern::addcdiv(self(this), tensor1, tensor2, value);
}
Tensor PointwiseMethods::masked_fill(const Tensor& mask, const Scalar& value) const {
  return astern::masked_fill(self(this), mask, value);
}
Tensor PointwiseMethods::masked_fill(const Tensor& mask, const Tensor& value) const {
  return astern::masked_fill(self(this), mask, value);
}
Tensor PointwiseMethods::nan_to_num(std::optional<double> nan, std::optional<double> posinf,
                                    std::optional<double> neginf) const {
  return astern::nan_to_num(self(this), nan, posinf, neginf);
}
Tensor& PointwiseMethods::nan_to_num_(std::optional<double> nan, std::optional<double> posinf,
                                      std::optional<double> neginf) const {
  return astern::nan_to_num_(self(this), nan, posinf, neginf);
}
Tensor PointwiseMethods::relu() const { return astern::relu(self(this)); }
Tensor& PointwiseMethods::relu_() const { return astern::relu_(self(this)); }
Tensor PointwiseMethods::where(const Tensor& condition, const Tensor& other) const {
  return astern::where(condition, self(this), other);
}
Tensor PointwiseMethods::where(const Tensor& condition, const Scalar& other) const {
  return astern::where(condition, self(this), other);
}

Tensor ComparisonMethods::eq(const Tensor& other) const { return astern::eq(self(this), other); }
Tensor ComparisonMethods::eq(const Scalar& other) const { return astern::eq(self(this), other); }
Tensor ComparisonMethods::ne(const Tensor& other) const { return astern::ne(self(this), other); }
Tensor ComparisonMethods::ne(const Scalar& other) const { return astern::ne(self(this), other); }
Tensor ComparisonMethods::lt(const Tensor& other) const { return astern::lt(self(this), other); }
Tensor ComparisonMethods::lt(const Scalar& other) const { return astern::lt(self(this), other); }
Tensor ComparisonMethods::le(const Tensor& other) const { return astern::le(self(this), other); }
Tensor ComparisonMethods::le(const Scalar& other) const { return astern::le(self(this), other); }
Tensor ComparisonMethods::gt(const Tensor& other) const { return astern::gt(self(this), other); }
Tensor ComparisonMethods::gt(const Scalar& other) const { return astern::gt(self(this), other); }
Tensor ComparisonMethods::ge(const Tensor& other) const { return astern::ge(self(this), other); }
Tensor ComparisonMethods::ge(const Scalar& other) const { return astern::ge(self(this), other); }
Tensor ComparisonMethods::logical_not() const { return astern::logical_not(self(this)); }
Tensor ComparisonMethods::logical_and(const Tensor& other) const { return astern::logical_and(self(this), other); }
Tensor ComparisonMethods::logical_or(const Tensor& other) const { return astern::logical_or(self(this), other); }
Tensor ComparisonMethods::logical_xor(const Tensor& other) const { return astern::logical_xor(self(this), other); }
Tensor ComparisonMethods::bitwise_not() const { return astern::bitwise_not(self(this)); }
Tensor ComparisonMethods::bitwise_and(const Tensor& other) const { return astern::bitwise_and(self(this), other); }
Tensor ComparisonMethods::bitwise_and(const Scalar& other) const { return astern::bitwise_and(self(this), other); }
Tensor ComparisonMethods::bitwise_or(const Tensor& other) const { return astern::bitwise_or(self(this), other); }
Tensor ComparisonMethods::bitwise_or(const Scalar& other) const { return astern::bitwise_or(self(this), other); }
Tensor ComparisonMethods::bitwise_xor(const Tensor& other) const { return astern::bitwise_xor(self(this), other); }
Tensor ComparisonMethods::bitwise_xor(const Scalar& other) const { return astern::bitwise_xor(self(this), other); }
Tensor ComparisonMethods::bitwise_left_shift(const Tensor& other) const {
  return astern::bitwise_left_shift(self(this), other);
}
Tensor ComparisonMethods::bitwise_left_shift(const Scalar& other) const {
  return astern::bitwise_left_shift(self(this), other);
}
Tensor ComparisonMethods::bitwise_right_shift(const Tensor& other) const {
  return astern::bitwise_right_shift(self(this), other);
}
Tensor ComparisonMethods::bitwise_right_shift(const Scalar& other) const {
  return astern::bitwise_right_shift(self(this), other);
}
Tensor ComparisonMethods::isnan() const { return astern::isnan(self(this)); }
Tensor ComparisonMethods::isinf() const { return astern::isinf(self(this)); }
Tensor ComparisonMethods::isfinite() const { return astern::isfinite(self(this)); }
Tensor ComparisonMethods::isclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  return astern::isclose(self(this), other, rtol, atol, equal_nan);
}
bool ComparisonMethods::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  return astern::allclose(self(this), other, rtol, atol, equal_nan);
}
bool ComparisonMethods::equal(const Tensor& other) const { return astern::equal(self(this), other); }
Tensor PointwiseMethods::round(int64_t decimals) const { return astern::round(self(this), decimals); }
Tensor PointwiseMethods::asinh() const { return astern::asinh(self(this)); }
Tensor& PointwiseMethods::asinh_() const { return astern::asinh_(self(this)); }
Tensor PointwiseMethods::acosh() const { return astern::acosh(self(this)); }
Tensor& PointwiseMethods::acosh_() const { return astern::acosh_(self(this)); }
Tensor PointwiseMethods::atanh() const { return astern::atanh(self(this)); }
Tensor& PointwiseMethods::atanh_() const { return astern::atanh_(self(this)); }
Tensor PointwiseMethods::deg2rad() const { return astern::deg2rad(self(this)); }
Tensor& PointwiseMethods::deg2rad_() const { return astern::deg2rad_(self(this)); }
Tensor PointwiseMethods::rad2deg() const { return astern::rad2deg(self(this)); }
Tensor& PointwiseMethods::rad2deg_() const { return astern::rad2deg_(self(this)); }
Tensor PointwiseMethods::erfc() const { return astern::erfc(self(this)); }
Tensor& PointwiseMethods::erfc_() const { return astern::erfc_(self(this)); }
Tensor PointwiseMethods::erfinv() const { return astern::erfinv(self(this)); }
Tensor PointwiseMethods::lgamma() const { return astern::lgamma(self(this)); }
Tensor PointwiseMethods::digamma() const { return astern::digamma(self(this)); }
Tensor PointwiseMethods::fmax(const Tensor& other) const { return astern::fmax(self(this), other); }
Tensor PointwiseMethods::fmin(const Tensor& other) const { return astern::fmin(self(this), other); }

}  // namespace astern
