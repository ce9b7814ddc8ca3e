// The foreach ops that take more than one operand, or reduce.
#include "astern/engine/foreach.h"

#include "ops/foreach/batched_calls.h"

namespace astern {
namespace {

using ops::compute_each;
using ops::update_each;
using In = const Tensor&;

// Each op is a struct with `compute` and, for the in-place form, `update`. They forward each operand as it comes, as a
// Tensor or a Scalar. Where the single-tensor op takes a factor only as a Scalar, a further overload handles a factor
// that has been lifted to a tensor input of the kernel.

struct Add {
  static Tensor compute(In x, const auto& y) { return x.add(y); }
  static Tensor compute(In x, In y, const Scalar& alpha) { return x.add(y, alpha); }
  static Tensor compute(In x, In y, In alpha) { return x.add(alpha * y); }
  static void update(In x, const auto& y) { x.add_(y); }
  static void update(In x, In y, const Scalar& alpha) { x.add_(y, alpha); }
  static void update(In x, In y, In alpha) { x.add_(alpha * y); }
};

struct Sub {
  static Tensor compute(In x, const auto& y) { return x.sub(y); }
  static Tensor compute(In x, In y, const Scalar& alpha) { return x.sub(y, alpha); }
  static Tensor compute(In x, In y, In alpha) { return x.sub(alpha * y); }
  static void update(In x, const auto& y) { x.sub_(y); }
  static void update(In x, In y, const Scalar& alpha) { x.sub_(y, alpha); }
  static void update(In x, In y, In alpha) { x.sub_(alpha * y); }
};

struct Addcmul {
  static Tensor compute(In x, In a, In b, const Scalar& value) { return x.addcmul(a, b, value); }
  static Tensor compute(In x, In a, In b, In value) { return x.add(value * a * b); }
  static void update(In x, In a, In b, const Scalar& value) { x.addcmul_(a, b, value); }
  static void update(In x, In a, In b, In value) { x.add_(value * a * b); }
};

struct Addcdiv {
  static Tensor compute(In x, In a, In b, const Scalar& value) { return x.addcdiv(a, b, value); }
  static Tensor compute(In x, In a, In b, In value) { return x.add(value * a / b); }
  static void update(In x, In a, In b, const Scalar& value) { x.addcdiv_(a, b, value); }
  static void update(In x, In a, In b, In value) { x.add_(value * a / b); }
};

struct Mul {
  static Tensor compute(In x, const auto& y) { return x.mul(y); }
  static void update(In x, const auto& y) { x.mul_(y); }
};

struct Div {
  static Tensor compute(In x, const auto& y) { return x.div(y); }
  static void update(In x, const auto& y) { x.div_(y); }
};

struct Pow {
  static constexpr bool kKeysScalars = true;  // Some exponents have formulas of their own.
  static Tensor compute(In x, const auto& y) { return x.pow(y); }
  static void update(In x, const auto& y) { x.pow_(y); }
};

struct ClampMin {
  static Tensor compute(In x, const auto& y) { return x.clamp_min(y); }
  static void update(In x, const auto& y) { x.clamp_min_(y); }
};

struct ClampMax {
  static Tensor compute(In x, const auto& y) { return x.clamp_max(y); }
  static void update(In x, const auto& y) { x.clamp_max_(y); }
};

struct Maximum {
  static Tensor compute(In x, const auto& y) { return maximum(x, ops::operand(y)); }
  static void update(In x, const auto& y) { ops::in_place("maximum_", maximum, x, ops::operand(y)); }
};

struct Minimum {
  static Tensor compute(In x, const auto& y) { return minimum(x, ops::operand(y)); }
  static void update(In x, const auto& y) { ops::in_place("minimum_", minimum, x, ops::operand(y)); }
};

struct Lerp {
  static Tensor compute(In x, In end, const auto& weight) { return x.lerp(end, weight); }
  static void update(In x, In end, const auto& weight) { x.lerp_(end, weight); }
};

struct PowerOfScalar {
  static constexpr bool kKeysScalars = true;
  static Tensor compute(In exponent, const Scalar& base) { return pow(base, exponent); }
};

struct Norm {
  static constexpr bool kKeysScalars = true;
  static Tensor compute(In x, const Scalar& ord) { return norm(x, ord); }
  static Tensor compute(In x, const Scalar& ord, Dtype dtype) { return norm(x, ord, dtype); }
};

struct Max {
  static Tensor compute(In x) { return x.max(); }
};

struct Overwrite {
  static void update(In x) { x.zero_(); }
  static void update(In x, In source) { x.copy_(source); }
};

// Whether `alpha` is the default, which then need not be passed as an operand.
bool is_one(const Scalar& alpha) { return alpha.type() == kInt64 && alpha.toLong() == 1; }

std::vector<Scalar> scalars_in(std::string_view name, const Tensor& values) {
  if (engine::array_of(values, name).dim() != 1) {
    fail("_foreach_{}: the values must have one dimension, but have shape {}", name, values.sizes());
  }
  std::vector<Scalar> scalars;
  for (const Tensor& value : values.detach().unbind(0)) scalars.push_back(value.item());
  return scalars;
}

}  // namespace

variable_list _foreach_add(TensorList self, TensorList other, const Scalar& alpha) {
  return is_one(alpha) ? compute_each("add", Add(), self, other) : compute_each("add", Add(), self, other, alpha);
}
void _foreach_add_(TensorList self, TensorList other, const Scalar& alpha) {
  is_one(alpha) ? update_each("add_", Add(), self, other) : update_each("add_", Add(), self, other, alpha);
}
variable_list _foreach_add(TensorList self, const Tensor& other, const Scalar& alpha) {
  return is_one(alpha) ? compute_each("add", Add(), self, other) : compute_each("add", Add(), self, other, alpha);
}
void _foreach_add_(TensorList self, const Tensor& other, const Scalar& alpha) {
  is_one(alpha) ? update_each("add_", Add(), self, other) : update_each("add_", Add(), self, other, alpha);
}
variable_list _foreach_add(TensorList self, const Scalar& other) { return compute_each("add", Add(), self, other); }
void _foreach_add_(TensorList self, const Scalar& other) { update_each("add_", Add(), self, other); }
variable_list _foreach_add(TensorList self, ScalarList other) { return compute_each("add", Add(), self, other); }
void _foreach_add_(TensorList self, ScalarList other) { update_each("add_", Add(), self, other); }

variable_list _foreach_sub(TensorList self, TensorList other, const Scalar& alpha) {
  return is_one(alpha) ? compute_each("sub", Sub(), self, other) : compute_each("sub", Sub(), self, other, alpha);
}
void _foreach_sub_(TensorList self, TensorList other, const Scalar& alpha) {
  is_one(alpha) ? update_each("sub_", Sub(), self, other) : update_each("sub_", Sub(), self, other, alpha);
}
variable_list _foreach_sub(TensorList self, const Tensor& other, const Scalar& alpha) {
  return is_one(alpha) ? compute_each("sub", Sub(), self, other) : compute_each("sub", Sub(), self, other, alpha);
}
void _foreach_sub_(TensorList self, const Tensor& other, const Scalar& alpha) {
  is_one(alpha) ? update_each("sub_", Sub(), self, other) : update_each("sub_", Sub(), self, other, alpha);
}
variable_list _foreach_sub(TensorList self, const Scalar& other) { return compute_each("sub", Sub(), self, other); }
void _foreach_sub_(TensorList self, const Scalar& other) { update_each("sub_", Sub(), self, other); }
variable_list _foreach_sub(TensorList self, ScalarList other) { return compute_each("sub", Sub(), self, other); }
void _foreach_sub_(TensorList self, ScalarList other) { update_each("sub_", Sub(), self, other); }

variable_list _foreach_mul(TensorList self, TensorList other) { return compute_each("mul", Mul(), self, other); }
void _foreach_mul_(TensorList self, TensorList other) { update_each("mul_", Mul(), self, other); }
variable_list _foreach_mul(TensorList self, const Tensor& other) { return compute_each("mul", Mul(), self, other); }
void _foreach_mul_(TensorList self, const Tensor& other) { update_each("mul_", Mul(), self, other); }
variable_list _foreach_mul(TensorList self, const Scalar& other) { return compute_each("mul", Mul(), self, other); }
void _foreach_mul_(TensorList self, const Scalar& other) { update_each("mul_", Mul(), self, other); }
variable_list _foreach_mul(TensorList self, ScalarList other) { return compute_each("mul", Mul(), self, other); }
void _foreach_mul_(TensorList self, ScalarList other) { update_each("mul_", Mul(), self, other); }

variable_list _foreach_div(TensorList self, TensorList other) { return compute_each("div", Div(), self, other); }
void _foreach_div_(TensorList self, TensorList other) { update_each("div_", Div(), self, other); }
variable_list _foreach_div(TensorList self, const Tensor& other) { return compute_each("div", Div(), self, other); }
void _foreach_div_(TensorList self, const Tensor& other) { update_each("div_", Div(), self, other); }
variable_list _foreach_div(TensorList self, const Scalar& other) { return compute_each("div", Div(), self, other); }
void _foreach_div_(TensorList self, const Scalar& other) { update_each("div_", Div(), self, other); }
variable_list _foreach_div(TensorList self, ScalarList other) { return compute_each("div", Div(), self, other); }
void _foreach_div_(TensorList self, ScalarList other) { update_each("div_", Div(), self, other); }

variable_list _foreach_pow(TensorList self, TensorList other) { return compute_each("pow", Pow(), self, other); }
void _foreach_pow_(TensorList self, TensorList other) { update_each("pow_", Pow(), self, other); }
variable_list _foreach_pow(TensorList self, const Tensor& other) { return compute_each("pow", Pow(), self, other); }
void _foreach_pow_(TensorList self, const Tensor& other) { update_each("pow_", Pow(), self, other); }
variable_list _foreach_pow(TensorList self, const Scalar& other) { return compute_each("pow", Pow(), self, other); }
void _foreach_pow_(TensorList self, const Scalar& other) { update_each("pow_", Pow(), self, other); }
variable_list _foreach_pow(TensorList self, ScalarList other) { return compute_each("pow", Pow(), self, other); }
void _foreach_pow_(TensorList self, ScalarList other) { update_each("pow_", Pow(), self, other); }

variable_list _foreach_clamp_min(TensorList self, TensorList other) {
  return compute_each("clamp_min", ClampMin(), self, other);
}
void _foreach_clamp_min_(TensorList self, TensorList other) { update_each("clamp_min_", ClampMin(), self, other); }
variable_list _foreach_clamp_min(TensorList self, const Tensor& other) {
  return compute_each("clamp_min", ClampMin(), self, other);
}
void _foreach_clamp_min_(TensorList self, const Tensor& other) { update_each("clamp_min_", ClampMin(), self, other); }
variable_list _foreach_clamp_min(TensorList self, const Scalar& other) {
  return compute_each("clamp_min", ClampMin(), self, other);
}
void _foreach_clamp_min_(TensorList self, const Scalar& other) { update_each("clamp_min_", ClampMin(), self, other); }
variable_list _foreach_clamp_min(TensorList self, ScalarList other) {
  return compute_each("clamp_min", ClampMin(), self, other);
}
void _foreach_clamp_min_(TensorList self, ScalarList other) { update_each("clamp_min_", ClampMin(), self, other); }

variable_list _foreach_clamp_max(TensorList self, TensorList other) {
  return compute_each("clamp_max", ClampMax(), self, other);
}
void _foreach_clamp_max_(TensorList self, TensorList other) { update_each("clamp_max_", ClampMax(), self, other); }
variable_list _foreach_clamp_max(TensorList self, const Tensor& other) {
  return compute_each("clamp_max", ClampMax(), self, other);
}
void _foreach_clamp_max_(TensorList self, const Tensor& other) { update_each("clamp_max_", ClampMax(), self, other); }
variable_list _foreach_clamp_max(TensorList self, const Scalar& other) {
  return compute_each("clamp_max", ClampMax(), self, other);
}
void _foreach_clamp_max_(TensorList self, const Scalar& other) { update_each("clamp_max_", ClampMax(), self, other); }
variable_list _foreach_clamp_max(TensorList self, ScalarList other) {
  return compute_each("clamp_max", ClampMax(), self, other);
}
void _foreach_clamp_max_(TensorList self, ScalarList other) { update_each("clamp_max_", ClampMax(), self, other); }

variable_list _foreach_maximum(TensorList self, TensorList other) {
  return compute_each("maximum", Maximum(), self, other);
}
void _foreach_maximum_(TensorList self, TensorList other) { update_each("maximum_", Maximum(), self, other); }
variable_list _foreach_maximum(TensorList self, const Tensor& other) {
  return compute_each("maximum", Maximum(), self, other);
}
void _foreach_maximum_(TensorList self, const Tensor& other) { update_each("maximum_", Maximum(), self, other); }
variable_list _foreach_maximum(TensorList self, const Scalar& other) {
  return compute_each("maximum", Maximum(), self, other);
}
void _foreach_maximum_(TensorList self, const Scalar& other) { update_each("maximum_", Maximum(), self, other); }
variable_list _foreach_maximum(TensorList self, ScalarList other) {
  return compute_each("maximum", Maximum(), self, other);
}
void _foreach_maximum_(TensorList self, ScalarList other) { update_each("maximum_", Maximum(), self, other); }

variable_list _foreach_minimum(TensorList self, TensorList other) {
  return compute_each("minimum", Minimum(), self, other);
}
void _foreach_minimum_(TensorList self, TensorList other) { update_each("minimum_", Minimum(), self, other); }
variable_list _foreach_minimum(TensorList self, const Tensor& other) {
  return compute_each("minimum", Minimum(), self, other);
}
void _foreach_minimum_(TensorList self, const Tensor& other) { update_each("minimum_", Minimum(), self, other); }
variable_list _foreach_minimum(TensorList self, const Scalar& other) {
  return compute_each("minimum", Minimum(), self, other);
}
void _foreach_minimum_(TensorList self, const Scalar& other) { update_each("minimum_", Minimum(), self, other); }
variable_list _foreach_minimum(TensorList self, ScalarList other) {
  return compute_each("minimum", Minimum(), self, other);
}
void _foreach_minimum_(TensorList self, ScalarList other) { update_each("minimum_", Minimum(), self, other); }

variable_list _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value) {
  return compute_each("addcmul", Addcmul(), self, tensor1, tensor2, value);
}
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value) {
  update_each("addcmul_", Addcmul(), self, tensor1, tensor2, value);
}
variable_list _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value) {
  return compute_each("addcmul", Addcmul(), self, tensor1, tensor2, value);
}
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value) {
  update_each("addcmul_", Addcmul(), self, tensor1, tensor2, value);
}
variable_list _foreach_addcmul(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values) {
  return compute_each("addcmul", Addcmul(), self, tensor1, tensor2, ScalarList(scalars_in("addcmul", values)));
}
void _foreach_addcmul_(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values) {
  update_each("addcmul_", Addcmul(), self, tensor1, tensor2, ScalarList(scalars_in("addcmul_", values)));
}

variable_list _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value) {
  return compute_each("addcdiv", Addcdiv(), self, tensor1, tensor2, value);
}
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, const Scalar& value) {
  update_each("addcdiv_", Addcdiv(), self, tensor1, tensor2, value);
}
variable_list _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value) {
  return compute_each("addcdiv", Addcdiv(), self, tensor1, tensor2, value);
}
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, ScalarList value) {
  update_each("addcdiv_", Addcdiv(), self, tensor1, tensor2, value);
}
variable_list _foreach_addcdiv(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values) {
  return compute_each("addcdiv", Addcdiv(), self, tensor1, tensor2, ScalarList(scalars_in("addcdiv", values)));
}
void _foreach_addcdiv_(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& values) {
  update_each("addcdiv_", Addcdiv(), self, tensor1, tensor2, ScalarList(scalars_in("addcdiv_", values)));
}

variable_list _foreach_lerp(TensorList self, TensorList end, TensorList weight) {
  return compute_each("lerp", Lerp(), self, end, weight);
}
void _foreach_lerp_(TensorList self, TensorList end, TensorList weight) {
  update_each("lerp_", Lerp(), self, end, weight);
}
variable_list _foreach_lerp(TensorList self, TensorList end, const Scalar& weight) {
  return compute_each("lerp", Lerp(), self, end, weight);
}
void _foreach_lerp_(TensorList self, TensorList end, const Scalar& weight) {
  update_each("lerp_", Lerp(), self, end, weight);
}
variable_list _foreach_lerp(TensorList self, TensorList end, ScalarList weight) {
  return compute_each("lerp", Lerp(), self, end, weight);
}
void _foreach_lerp_(TensorList self, TensorList end, ScalarList weight) {
  update_each("lerp_", Lerp(), self, end, weight);
}

variable_list _foreach_pow(const Scalar& self, TensorList exponent) {
  return compute_each("pow", PowerOfScalar(), exponent, self);
}

variable_list _foreach_norm(TensorList self, const Scalar& ord, std::optional<Dtype> dtype) {
  return dtype ? compute_each("norm", Norm(), self, ord, *dtype) : compute_each("norm", Norm(), self, ord);
}

variable_list _foreach_max(TensorList self) { return compute_each("max", Max(), self); }
void _foreach_zero_(TensorList self) { update_each("zero_", Overwrite(), self); }

void _foreach_copy_(TensorList self, TensorList source, bool /*non_blocking*/) {
  update_each("copy_", Overwrite(), self, source);
}

}  // namespace astern
