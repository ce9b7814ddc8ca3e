#include "astern/engine/foreach.h"
#include "ops/foreach/batched_calls.h"

namespace astern {
namespace {

using engine::Batch;

// The op is an attribute here, rather than a type, so that all unary ops share two fused bodies.
struct Unary {
  Tensor (*compute)(const Tensor&);
  Tensor& (PointwiseMethods::*update)() const;
};
template <Tensor (*compute)(const Tensor&), Tensor& (PointwiseMethods::*update)() const>
constexpr Unary kUnary{compute, update};

variable_list compute_each(std::string_view name, const Unary* op, TensorList self) {
  ops::check_list(name, self, self.size());
  Batch batch(self.size());
  for (const Tensor& x : self) batch.add([](const Tensor& x, const Unary* op) { return op->compute(x); }, x, op);
  return batch.run();
}

void update_each(std::string_view name, const Unary* op, TensorList self) {
  ops::check_list(name, self, self.size());
  Batch batch(self.size());
  for (const Tensor& x : self)
    batch.add([](const Tensor& x, const Unary* op) { (x.*op->update)(); }, engine::written(x), op);
  batch.run();
}

}  // namespace

variable_list _foreach_abs(TensorList self) { return compute_each("abs", &kUnary<abs, &Tensor::abs_>, self); }
void _foreach_abs_(TensorList self) { update_each("abs_", &kUnary<abs, &Tensor::abs_>, self); }
variable_list _foreach_acos(TensorList self) { return compute_each("acos", &kUnary<acos, &Tensor::acos_>, self); }
void _foreach_acos_(TensorList self) { update_each("acos_", &kUnary<acos, &Tensor::acos_>, self); }
variable_list _foreach_asin(TensorList self) { return compute_each("asin", &kUnary<asin, &Tensor::asin_>, self); }
void _foreach_asin_(TensorList self) { update_each("asin_", &kUnary<asin, &Tensor::asin_>, self); }
variable_list _foreach_atan(TensorList self) { return compute_each("atan", &kUnary<atan, &Tensor::atan_>, self); }
void _foreach_atan_(TensorList self) { update_each("atan_", &kUnary<atan, &Tensor::atan_>, self); }
variable_list _foreach_ceil(TensorList self) { return compute_each("ceil", &kUnary<ceil, &Tensor::ceil_>, self); }
void _foreach_ceil_(TensorList self) { update_each("ceil_", &kUnary<ceil, &Tensor::ceil_>, self); }
variable_list _foreach_cos(TensorList self) { return compute_each("cos", &kUnary<cos, &Tensor::cos_>, self); }
void _foreach_cos_(TensorList self) { update_each("cos_", &kUnary<cos, &Tensor::cos_>, self); }
variable_list _foreach_cosh(TensorList self) { return compute_each("cosh", &kUnary<cosh, &Tensor::cosh_>, self); }
void _foreach_cosh_(TensorList self) { update_each("cosh_", &kUnary<cosh, &Tensor::cosh_>, self); }
variable_list _foreach_erf(TensorList self) { return compute_each("erf", &kUnary<erf, &Tensor::erf_>, self); }
void _foreach_erf_(TensorList self) { update_each("erf_", &kUnary<erf, &Tensor::erf_>, self); }
variable_list _foreach_exp(TensorList self) { return compute_each("exp", &kUnary<exp, &Tensor::exp_>, self); }
void _foreach_exp_(TensorList self) { update_each("exp_", &kUnary<exp, &Tensor::exp_>, self); }
variable_list _foreach_exp2(TensorList self) { return compute_each("exp2", &kUnary<exp2, &Tensor::exp2_>, self); }
void _foreach_exp2_(TensorList self) { update_each("exp2_", &kUnary<exp2, &Tensor::exp2_>, self); }
variable_list _foreach_expm1(TensorList self) { return compute_each("expm1", &kUnary<expm1, &Tensor::expm1_>, self); }
void _foreach_expm1_(TensorList self) { update_each("expm1_", &kUnary<expm1, &Tensor::expm1_>, self); }
variable_list _foreach_floor(TensorList self) { return compute_each("floor", &kUnary<floor, &Tensor::floor_>, self); }
void _foreach_floor_(TensorList self) { update_each("floor_", &kUnary<floor, &Tensor::floor_>, self); }
variable_list _foreach_frac(TensorList self) { return compute_each("frac", &kUnary<frac, &Tensor::frac_>, self); }
void _foreach_frac_(TensorList self) { update_each("frac_", &kUnary<frac, &Tensor::frac_>, self); }
variable_list _foreach_log(TensorList self) { return compute_each("log", &kUnary<log, &Tensor::log_>, self); }
void _foreach_log_(TensorList self) { update_each("log_", &kUnary<log, &Tensor::log_>, self); }
variable_list _foreach_log10(TensorList self) { return compute_each("log10", &kUnary<log10, &Tensor::log10_>, self); }
void _foreach_log10_(TensorList self) { update_each("log10_", &kUnary<log10, &Tensor::log10_>, self); }
variable_list _foreach_log1p(TensorList self) { return compute_each("log1p", &kUnary<log1p, &Tensor::log1p_>, self); }
void _foreach_log1p_(TensorList self) { update_each("log1p_", &kUnary<log1p, &Tensor::log1p_>, self); }
variable_list _foreach_log2(TensorList self) { return compute_each("log2", &kUnary<log2, &Tensor::log2_>, self); }
void _foreach_log2_(TensorList self) { update_each("log2_", &kUnary<log2, &Tensor::log2_>, self); }
variable_list _foreach_neg(TensorList self) { return compute_each("neg", &kUnary<neg, &Tensor::neg_>, self); }
void _foreach_neg_(TensorList self) { update_each("neg_", &kUnary<neg, &Tensor::neg_>, self); }
variable_list _foreach_reciprocal(TensorList self) {
  return compute_each("reciprocal", &kUnary<reciprocal, &Tensor::reciprocal_>, self);
}
void _foreach_reciprocal_(TensorList self) {
  update_each("reciprocal_", &kUnary<reciprocal, &Tensor::reciprocal_>, self);
}
variable_list _foreach_round(TensorList self) { return compute_each("round", &kUnary<round, &Tensor::round_>, self); }
void _foreach_round_(TensorList self) { update_each("round_", &kUnary<round, &Tensor::round_>, self); }
variable_list _foreach_rsqrt(TensorList self) { return compute_each("rsqrt", &kUnary<rsqrt, &Tensor::rsqrt_>, self); }
void _foreach_rsqrt_(TensorList self) { update_each("rsqrt_", &kUnary<rsqrt, &Tensor::rsqrt_>, self); }
variable_list _foreach_sigmoid(TensorList self) {
  return compute_each("sigmoid", &kUnary<sigmoid, &Tensor::sigmoid_>, self);
}
void _foreach_sigmoid_(TensorList self) { update_each("sigmoid_", &kUnary<sigmoid, &Tensor::sigmoid_>, self); }
variable_list _foreach_sign(TensorList self) { return compute_each("sign", &kUnary<sign, &Tensor::sign_>, self); }
void _foreach_sign_(TensorList self) { update_each("sign_", &kUnary<sign, &Tensor::sign_>, self); }
variable_list _foreach_sin(TensorList self) { return compute_each("sin", &kUnary<sin, &Tensor::sin_>, self); }
void _foreach_sin_(TensorList self) { update_each("sin_", &kUnary<sin, &Tensor::sin_>, self); }
variable_list _foreach_sinh(TensorList self) { return compute_each("sinh", &kUnary<sinh, &Tensor::sinh_>, self); }
void _foreach_sinh_(TensorList self) { update_each("sinh_", &kUnary<sinh, &Tensor::sinh_>, self); }
variable_list _foreach_sqrt(TensorList self) { return compute_each("sqrt", &kUnary<sqrt, &Tensor::sqrt_>, self); }
void _foreach_sqrt_(TensorList self) { update_each("sqrt_", &kUnary<sqrt, &Tensor::sqrt_>, self); }
variable_list _foreach_square(TensorList self) {
  return compute_each("square", &kUnary<square, &Tensor::square_>, self);
}
void _foreach_square_(TensorList self) { update_each("square_", &kUnary<square, &Tensor::square_>, self); }
variable_list _foreach_tan(TensorList self) { return compute_each("tan", &kUnary<tan, &Tensor::tan_>, self); }
void _foreach_tan_(TensorList self) { update_each("tan_", &kUnary<tan, &Tensor::tan_>, self); }
variable_list _foreach_tanh(TensorList self) { return compute_each("tanh", &kUnary<tanh, &Tensor::tanh_>, self); }
void _foreach_tanh_(TensorList self) { update_each("tanh_", &kUnary<tanh, &Tensor::tanh_>, self); }
variable_list _foreach_trunc(TensorList self) { return compute_each("trunc", &kUnary<trunc, &Tensor::trunc_>, self); }
void _foreach_trunc_(TensorList self) { update_each("trunc_", &kUnary<trunc, &Tensor::trunc_>, self); }

}  // namespace astern
