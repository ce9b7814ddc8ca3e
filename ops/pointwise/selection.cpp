// Choosing each element from one of several tensors, by a mask or by comparing them.
#include <algorithm>
#include <limits>

#include "astern/engine/ops/activations.h"
#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

Tensor number_beside(const Scalar& value, const Tensor& other) {
  return number_as("where", value, promoted("where", {&other, address_of(number(value))}));
}

Array filled(const Tensor& x, const Tensor& mask, const Tensor& value) {
  constexpr std::string_view op = "masked_fill";
  check_mask(op, mask);
  if (array_of(value, op).dim() > 0) fail("{}: the value must be 0-dim, but has shape {}", op, value.sizes());
  const Layout layout = Layout::contiguous(common_sizes(op, {&x, &mask}));
  Array result = prim::empty(x.scalar_type(), layout, x.device());
  map_into(result, op, Op::kWhere, result.dtype(), {&mask, &value, &x});
  return result;
}

// The gradient of `a` in `maximum(a, b)`, and of `b` in `minimum(a, b)`.
constexpr auto kUnlessLess = [](const Tensor& grad, const Tensor& a, const Tensor& b) {
  return where(a < b, 0, where(a == b, grad * 0.5, grad));
};

Partial extremum_wrt(const Tensor& x, Op primitive, const Tensor& other) {
  return primitive == Op::kMaximum ? fused_wrt(x, kUnlessLess, x, other) : fused_wrt(x, kUnlessLess, other, x);
}

Tensor extremum(const char* node, std::string_view op, Op primitive, const Tensor& a, const Tensor& b) {
  return differentiable(node, map(op, primitive, {&a, &b}),
                        {extremum_wrt(a, primitive, b), extremum_wrt(b, primitive, a)});
}

// As in LibTorch, the derivative is that of `extremum`: where there is a NaN, both operands get the whole gradient.
Tensor extremum_of_numbers(const char* node, std::string_view op, Op primitive, const Tensor& a, const Tensor& b) {
  constexpr auto body = [](const Tensor& a, const Tensor& b, Op primitive) {
    return where(isnan(b) | (primitive == Op::kMaximum ? a >= b : a <= b), a, b);
  };
  return differentiable(node, compose(op, promoted(op, {&a, &b}), body, a, b, primitive),
                        {extremum_wrt(a, primitive, b), extremum_wrt(b, primitive, a)});
}

constexpr auto kClamp = [](const Tensor& x, const Tensor& low, const Tensor& high) {
  return minimum(maximum(x, low), high);
};

Tensor clamp_one_side(const char* node, std::string_view op, Op primitive, const Tensor& x, const Scalar& bound) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& bound, Op primitive) {
    return where(primitive == Op::kMaximum ? x > bound : x < bound, grad, 0);
  };
  const Tensor limit = number(bound);
  const Dtype dtype = promoted(op, {&x, &limit});
  check_range(op, bound, dtype);
  return differentiable(node, map(op, primitive, dtype, {&x, &limit}),
                        fused_wrt<"primitive">(x, formula, x, bound, primitive));
}

Array clamped(std::string_view op, Dtype dtype, const Tensor& x, const Scalar& low, const Scalar& high) {
  check_range(op, low, dtype);
  check_range(op, high, dtype);
  return compose(op, dtype, kClamp, x, low, high);
}

// A tie with a bound shares the gradient, unless the bounds meet. Where they cross, the result is `high`.
Tensor clamp_both_sides(const Tensor& x, const Tensor& low, const Tensor& high) {
  constexpr auto by_x = [](const Tensor& grad, const Tensor& x, const Tensor& low, const Tensor& high) {
    return where((x < low) | (x > high), 0, where(((x == low) | (x == high)) & (low < high), grad * 0.5, grad));
  };
  constexpr auto by_low = [](const Tensor& grad, const Tensor& x, const Tensor& low, const Tensor& high) {
    return where((x < low) & (low <= high), grad, where((x == low) & (low < high), grad * 0.5, 0));
  };
  constexpr auto by_high = [](const Tensor& grad, const Tensor& x, const Tensor& low, const Tensor& high) {
    return where(((x > high) & (low <= high)) | (low > high), grad, where((x == high) & (low < high), grad * 0.5, 0));
  };
  return differentiable(
      "ClampBackward0", compose("clamp", promoted("clamp", {&x, &low, &high}), kClamp, x, low, high),
      {fused_wrt(x, by_x, x, low, high), fused_wrt(low, by_low, x, low, high), fused_wrt(high, by_high, x, low, high)});
}

[[noreturn]] void fail_without_bounds() { fail("clamp: needs at least one of `min` and `max`"); }

}  // namespace

Tensor where(const Tensor& condition, const Tensor& self, const Tensor& other) {
  check_mask("where", condition);
  return differentiable("WhereBackward0",
                        map("where", Op::kWhere, promoted("where", {&self, &other}), {&condition, &self, &other}),
                        {where_true_wrt(self, condition), where_false_wrt(other, condition)});
}

Tensor where(const Tensor& condition, const Tensor& self, const Scalar& other) {
  return where(condition, self, number_beside(other, self));
}

Tensor where(const Tensor& condition, const Scalar& self, const Tensor& other) {
  return where(condition, number_beside(self, other), other);
}

Tensor where(const Tensor& condition, const Scalar& self, const Scalar& other) {
  const Dtype kind = promote_types(self.type(), other.type());
  const Dtype dtype = isFloatingType(kind) ? get_default_dtype() : kind;
  const Tensor first = number_as("where", self, dtype);
  const Tensor second = number_as("where", other, dtype);
  check_mask("where", condition);
  return wrap(map("where", Op::kWhere, dtype, {&condition, &first, &second}));
}

Tensor masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value) {
  const Tensor element = number_as("masked_fill", value, array_of(self, "masked_fill").dtype());
  return differentiable("MaskedFillBackward0", filled(self, mask, element), where_false_wrt(self, mask));
}

Tensor masked_fill(const Tensor& self, const Tensor& mask, const Tensor& value) {
  return differentiable("MaskedFillBackward1", filled(self, mask, value),
                        {where_false_wrt(self, mask), where_true_wrt(value, mask)});
}

Tensor nan_to_num(const Tensor& self, std::optional<double> nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  constexpr auto body = [](const Tensor& x, const Tensor& nan, const Tensor& posinf, const Tensor& neginf) {
    return where(isfinite(x), x, where(x > 0, posinf, where(x < 0, neginf, nan)));
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x) { return grad * isfinite(x); };
  const Dtype dtype = array_of(self, "nan_to_num").dtype();
  const double most = traits_of(dtype).max;
  return differentiable("NanToNumBackward0",
                        compose("nan_to_num", dtype, body, self, Scalar(nan.value_or(0)), Scalar(posinf.value_or(most)),
                                Scalar(neginf.value_or(-most))),
                        fused_wrt(self, formula, self));
}

Tensor maximum(const Tensor& self, const Tensor& other) {
  return extremum("MaximumBackward0", "maximum", Op::kMaximum, self, other);
}

Tensor minimum(const Tensor& self, const Tensor& other) {
  return extremum("MinimumBackward0", "minimum", Op::kMinimum, self, other);
}

Tensor fmax(const Tensor& self, const Tensor& other) {
  return extremum_of_numbers("FmaxBackward0", "fmax", Op::kMaximum, self, other);
}
Tensor fmin(const Tensor& self, const Tensor& other) {
  return extremum_of_numbers("FminBackward0", "fmin", Op::kMinimum, self, other);
}

Tensor clamp_min(const Tensor& self, const Scalar& min) {
  return clamp_one_side("ClampMinBackward0", "clamp_min", Op::kMaximum, self, min);
}

Tensor clamp_max(const Tensor& self, const Scalar& max) {
  return clamp_one_side("ClampMaxBackward0", "clamp_max", Op::kMinimum, self, max);
}

Tensor clamp_min(const Tensor& self, const Tensor& min) {
  return extremum("ClampMinBackward1", "clamp_min", Op::kMaximum, self, min);
}

Tensor clamp_max(const Tensor& self, const Tensor& max) {
  return extremum("ClampMaxBackward1", "clamp_max", Op::kMinimum, self, max);
}

Tensor clamp(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& low, const Tensor& high) {
    return where((x > low) & (x < high), grad, 0);
  };
  if (min && max) {
    const Dtype dtype = promoted("clamp", {&self, address_of(number(*min)), address_of(number(*max))});
    return differentiable("ClampBackward1", clamped("clamp", dtype, self, *min, *max),
                          fused_wrt(self, formula, self, *min, *max));
  }
  if (min) return clamp_one_side("ClampBackward1", "clamp", Op::kMaximum, self, *min);
  if (max) return clamp_one_side("ClampBackward1", "clamp", Op::kMinimum, self, *max);
  fail_without_bounds();
}

Tensor clamp(const Tensor& self, const std::optional<Tensor>& min, const std::optional<Tensor>& max) {
  const Tensor low = min.value_or(Tensor());
  const Tensor high = max.value_or(Tensor());
  if (low.defined() && high.defined()) return clamp_both_sides(self, low, high);
  if (!low.defined() && !high.defined()) fail_without_bounds();
  const Op primitive = low.defined() ? Op::kMaximum : Op::kMinimum;
  const Tensor& bound = low.defined() ? low : high;
  return differentiable(
      "ClampBackward0", map("clamp", primitive, {&self, &bound}),
      {extremum_wrt(self, primitive, bound), extremum_wrt(low, primitive, self), extremum_wrt(high, primitive, self)});
}

Tensor clamp(const Tensor& self, const std::optional<Tensor>& min) { return clamp(self, min, std::nullopt); }

Tensor clip(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max) {
  return clamp(self, min, max);
}

Tensor hardtanh(const Tensor& self, const Scalar& min_val, const Scalar& max_val) {
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& low, const Tensor& high) {
    return where((x <= low) | (x >= high), 0, grad);
  };
  const Dtype dtype = array_of(self, "hardtanh").dtype();
  if (dtype == kBool || (dtype == kUInt8 && std::min(min_val.toDouble(), max_val.toDouble()) < 0)) {
    fail("hardtanh: cannot limit {} to [{}, {}]; convert it with to()", dtype, min_val, max_val);
  }
  return differentiable("HardtanhBackward0", clamped("hardtanh", dtype, self, min_val, max_val),
                        fused_wrt(self, formula, self, min_val, max_val));
}

Tensor& nan_to_num_(const Tensor& self, std::optional<double> nan, std::optional<double> posinf,
                    std::optional<double> neginf) {
  return update("nan_to_num_", self, {}, [&](const Tensor& old) { return nan_to_num(old, nan, posinf, neginf); });
}

Tensor& clamp_min_(const Tensor& self, const Scalar& min) { return in_place("clamp_min_", clamp_min, self, min); }
Tensor& clamp_min_(const Tensor& self, const Tensor& min) { return in_place("clamp_min_", clamp_min, self, min); }
Tensor& clamp_max_(const Tensor& self, const Scalar& max) { return in_place("clamp_max_", clamp_max, self, max); }
Tensor& clamp_max_(const Tensor& self, const Tensor& max) { return in_place("clamp_max_", clamp_max, self, max); }

Tensor& clamp_(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max) {
  return in_place("clamp_", clamp, self, min, max);
}

Tensor& clamp_(const Tensor& self, const std::optional<Tensor>& min, const std::optional<Tensor>& max) {
  const Tensor low = min.value_or(Tensor());
  const Tensor high = max.value_or(Tensor());
  return update("clamp_", self, {&low, &high}, [&](const Tensor& old) { return clamp(old, min, max); });
}

Tensor& clamp_(const Tensor& self, const std::optional<Tensor>& min) { return clamp_(self, min, std::nullopt); }

Tensor& clip_(const Tensor& self, const std::optional<Scalar>& min, const std::optional<Scalar>& max) {
  return clamp_(self, min, max);
}

Tensor& PointwiseMethods::masked_fill_(const Tensor& mask, const Scalar& value) const {
  return in_place("masked_fill_", astern::masked_fill, self(this), mask, value);
}

Tensor& PointwiseMethods::masked_fill_(const Tensor& mask, const Tensor& value) const {
  return in_place("masked_fill_", astern::masked_fill, self(this), mask, value);
}

}  // namespace astern
