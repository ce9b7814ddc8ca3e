#include <limits>

#include "ops/common/elementwise.h"

namespace astern {

using namespace ops;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor mapped(std::string_view op, Op primitive, const Tensor& a, const Tensor& b) {
  return wrap(map(op, primitive, {&a, &b}));
}

// `primitive(b, a)`, in the layout that `a` and then `b` ask for.
Tensor mirrored(std::string_view op, Op primitive, const Tensor& a, const Tensor& b) {
  common_sizes(op, {&a, &b});
  Array result = prim::empty(kBool, prim::map_layout({&array_of(a), &array_of(b)}),
                             prim::map_device({&array_of(a), &array_of(b)}));
  map_into(result, op, primitive, {&b, &a});
  return wrap(std::move(result));
}

Tensor logical(std::string_view op, Op primitive, Operands operands) {
  return wrap(map(op, primitive, kBool, operands));
}

// Storing 0 or 1 in a floating-point tensor cuts it off from its history, which a node of zero gradients records.
template <class... Args>
Tensor& store_truth(const char* node, std::string_view op, OpOf<Args...> compute, const Tensor& self,
                    const Args&... args) {
  const auto others = tensors_among(args...);
  return update(
      op, self, others,
      [&](const Tensor& old) {
        Array value = array_of(compute(old, args...).to(old.scalar_type()));
        if (others.empty()) return differentiable(node, std::move(value), zero_wrt(old));
        return differentiable(node, std::move(value), {zero_wrt(old), zero_wrt(*others[0])});
      },
      [&](const Array& target) {
        const Array truth = array_of(compute(self, args...));
        check_fits(op, target, truth.sizes(), kBool);
        prim::map_into(target, Op::kCopy, target.dtype(), {&truth});
      });
}

Tensor close(std::string_view op, const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  constexpr auto body = [](const Tensor& a, const Tensor& b, const Tensor& rtol, const Tensor& atol, bool equal_nan) {
    const Tensor error = abs(a - b);
    const Tensor near = (a == b) | (isfinite(error) & (error <= atol + abs(rtol * b)));
    return equal_nan ? near | (isnan(a) & isnan(b)) : near;
  };
  const Dtype dtype = array_of(a, op).dtype();
  if (array_of(b, op).dtype() != dtype)
    fail("{}: cannot compare {} with {}; convert one with to()", op, dtype, b.scalar_type());
  if (!(rtol >= 0 && atol >= 0))
    fail("{}: tolerances must not be negative, but rtol is {} and atol is {}", op, rtol, atol);
  return wrap(compose(op, isFloatingType(dtype) ? dtype : kFloat64, body, a, b, Scalar(rtol), Scalar(atol), equal_nan));
}

}  // namespace

Tensor eq(const Tensor& self, const Tensor& other) { return mapped("eq", Op::kEq, self, other); }
Tensor eq(const Tensor& self, const Scalar& other) { return eq(self, number(other)); }

Tensor ne(const Tensor& self, const Tensor& other) { return mapped("ne", Op::kNe, self, other); }
Tensor ne(const Tensor& self, const Scalar& other) { return ne(self, number(other)); }

Tensor lt(const Tensor& self, const Tensor& other) { return mapped("lt", Op::kLt, self, other); }
Tensor lt(const Tensor& self, const Scalar& other) { return lt(self, number(other)); }

Tensor le(const Tensor& self, const Tensor& other) { return mapped("le", Op::kLe, self, other); }
Tensor le(const Tensor& self, const Scalar& other) { return le(self, number(other)); }

Tensor gt(const Tensor& self, const Tensor& other) { return mirrored("gt", Op::kLt, self, other); }
Tensor gt(const Tensor& self, const Scalar& other) { return gt(self, number(other)); }

Tensor ge(const Tensor& self, const Tensor& other) { return mirrored("ge", Op::kLe, self, other); }
Tensor ge(const Tensor& self, const Scalar& other) { return ge(self, number(other)); }

Tensor bitwise_and(const Tensor& self, const Tensor& other) { return mapped("bitwise_and", Op::kAnd, self, other); }
Tensor bitwise_and(const Tensor& self, const Scalar& other) { return bitwise_and(self, number(other)); }

Tensor bitwise_or(const Tensor& self, const Tensor& other) { return mapped("bitwise_or", Op::kOr, self, other); }
Tensor bitwise_or(const Tensor& self, const Scalar& other) { return bitwise_or(self, number(other)); }

Tensor bitwise_xor(const Tensor& self, const Tensor& other) { return mapped("bitwise_xor", Op::kXor, self, other); }
Tensor bitwise_xor(const Tensor& self, const Scalar& other) { return bitwise_xor(self, number(other)); }

Tensor bitwise_left_shift(const Tensor& self, const Tensor& other) {
  return mapped("bitwise_left_shift", Op::kShiftLeft, self, other);
}
Tensor bitwise_left_shift(const Tensor& self, const Scalar& other) { return bitwise_left_shift(self, number(other)); }

Tensor bitwise_right_shift(const Tensor& self, const Tensor& other) {
  return mapped("bitwise_right_shift", Op::kShiftRight, self, other);
}
Tensor bitwise_right_shift(const Tensor& self, const Scalar& other) { return bitwise_right_shift(self, number(other)); }

Tensor bitwise_not(const Tensor& self) { return wrap(map("bitwise_not", Op::kNot, {&self})); }
Tensor logical_not(const Tensor& self) { return logical("logical_not", Op::kNot, {&self}); }

Tensor logical_and(const Tensor& self, const Tensor& other) {
  return logical("logical_and", Op::kAnd, {&self, &other});
}

Tensor logical_or(const Tensor& self, const Tensor& other) { return logical("logical_or", Op::kOr, {&self, &other}); }

Tensor logical_xor(const Tensor& self, const Tensor& other) {
  return logical("logical_xor", Op::kXor, {&self, &other});
}

Tensor isnan(const Tensor& self) { return mapped("isnan", Op::kNe, self, self); }

Tensor isinf(const Tensor& self) {
  return wrap(compose_unary("isinf", [](const Tensor& x) { return abs(x) == kInfinity; }, self));
}

Tensor isfinite(const Tensor& self) {
  return wrap(compose_unary("isfinite", [](const Tensor& x) { return abs(x) < kInfinity; }, self));
}

Tensor isclose(const Tensor& self, const Tensor& other, double rtol, double atol, bool equal_nan) {
  return close("isclose", self, other, rtol, atol, equal_nan);
}

bool allclose(const Tensor& self, const Tensor& other, double rtol, double atol, bool equal_nan) {
  return all(close("allclose", self, other, rtol, atol, equal_nan)).item<bool>();
}

bool equal(const Tensor& self, const Tensor& other) {
  return array_of(self, "equal").sizes() == array_of(other, "equal").sizes() && all(self == other).item<bool>();
}

Tensor& ComparisonMethods::eq_(const Tensor& other) const {
  return store_truth("EqBackward1", "eq_", astern::eq, self(this), other);
}

Tensor& ComparisonMethods::eq_(const Scalar& other) const {
  return store_truth("EqBackward0", "eq_", astern::eq, self(this), other);
}

Tensor& ComparisonMethods::ne_(const Tensor& other) const {
  return store_truth("NeBackward1", "ne_", astern::ne, self(this), other);
}

Tensor& ComparisonMethods::ne_(const Scalar& other) const {
  return store_truth("NeBackward0", "ne_", astern::ne, self(this), other);
}

Tensor& ComparisonMethods::lt_(const Tensor& other) const {
  return store_truth("LtBackward1", "lt_", astern::lt, self(this), other);
}

Tensor& ComparisonMethods::lt_(const Scalar& other) const {
  return store_truth("LtBackward0", "lt_", astern::lt, self(this), other);
}

Tensor& ComparisonMethods::le_(const Tensor& other) const {
  return store_truth("LeBackward1", "le_", astern::le, self(this), other);
}

Tensor& ComparisonMethods::le_(const Scalar& other) const {
  return store_truth("LeBackward0", "le_", astern::le, self(this), other);
}

Tensor& ComparisonMethods::gt_(const Tensor& other) const {
  return store_truth("GtBackward1", "gt_", astern::gt, self(this), other);
}

Tensor& ComparisonMethods::gt_(const Scalar& other) const {
  return store_truth("GtBackward0", "gt_", astern::gt, self(this), other);
}

Tensor& ComparisonMethods::ge_(const Tensor& other) const {
  return store_truth("GeBackward1", "ge_", astern::ge, self(this), other);
}

Tensor& ComparisonMethods::ge_(const Scalar& other) const {
  return store_truth("GeBackward0", "ge_", astern::ge, self(this), other);
}

Tensor& ComparisonMethods::logical_not_() const {
  return store_truth("LogicalNotBackward0", "logical_not_", astern::logical_not, self(this));
}

Tensor& ComparisonMethods::logical_and_(const Tensor& other) const {
  return store_truth("LogicalAndBackward0", "logical_and_", astern::logical_and, self(this), other);
}

Tensor& ComparisonMethods::logical_or_(const Tensor& other) const {
  return store_truth("LogicalOrBackward0", "logical_or_", astern::logical_or, self(this), other);
}

Tensor& ComparisonMethods::logical_xor_(const Tensor& other) const {
  return store_truth("LogicalXorBackward0", "logical_xor_", astern::logical_xor, self(this), other);
}

Tensor& ComparisonMethods::bitwise_not_() const {
  return in_place("bitwise_not_", Op::kNot, astern::bitwise_not, self(this));
}

Tensor& ComparisonMethods::bitwise_and_(const Tensor& other) const {
  return in_place("bitwise_and_", Op::kAnd, astern::bitwise_and, self(this), other);
}

Tensor& ComparisonMethods::bitwise_and_(const Scalar& other) const { return bitwise_and_(number(other)); }

Tensor& ComparisonMethods::bitwise_or_(const Tensor& other) const {
  return in_place("bitwise_or_", Op::kOr, astern::bitwise_or, self(this), other);
}

Tensor& ComparisonMethods::bitwise_or_(const Scalar& other) const { return bitwise_or_(number(other)); }

Tensor& ComparisonMethods::bitwise_xor_(const Tensor& other) const {
  return in_place("bitwise_xor_", Op::kXor, astern::bitwise_xor, self(this), other);
}

Tensor& ComparisonMethods::bitwise_xor_(const Scalar& other) const { return bitwise_xor_(number(other)); }

Tensor& ComparisonMethods::bitwise_left_shift_(const Tensor& other) const {
  return in_place("bitwise_left_shift_", Op::kShiftLeft, astern::bitwise_left_shift, self(this), other);
}

Tensor& ComparisonMethods::bitwise_left_shift_(const Scalar& other) const { return bitwise_left_shift_(number(other)); }

Tensor& ComparisonMethods::bitwise_right_shift_(const Tensor& other) const {
  return in_place("bitwise_right_shift_", Op::kShiftRight, astern::bitwise_right_shift, self(this), other);
}

Tensor& ComparisonMethods::bitwise_right_shift_(const Scalar& other) const {
  return bitwise_right_shift_(number(other));
}

}  // namespace astern
