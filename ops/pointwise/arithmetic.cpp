// Sums, products and true division.
#include "ops/common/elementwise.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

// Whether `alpha` can be ignored. Only the integer 1 counts, so that a floating-point alpha that passes through 1 keeps
// its formula and its cache entry.
bool is_plain(const Scalar& alpha) { return !alpha.isFloatingPoint() && alpha.toLong() == 1; }

constexpr auto kAddScaled = [](const Tensor& a, const Tensor& b, const Tensor& alpha) { return a + alpha * b; };

// `a + alpha * b` or `a - alpha * b`.
class Sum {
 public:
  Sum(std::string_view op, Op primitive, const Tensor& a, const Tensor& b, const Scalar& alpha)
      : op_(op), primitive_(primitive), a_(a), b_(b), alpha_(alpha), dtype_(promoted(op, {&a, &b})) {
    if (primitive == Op::kSub && (a.scalar_type() == kBool || b.scalar_type() == kBool)) {
      fail("{}: cannot subtract with a bool operand; use ~ to invert a mask, or ^ to compare two", op);
    }
    if (alpha.isBoolean() ? dtype_ != kBool : alpha.isFloatingPoint() && !isFloatingType(dtype_)) {
      fail("{}: alpha is {}, which does not suit operands of dtype {}", op, alpha, dtype_);
    }
    if (!is_plain(alpha)) check_range(op, alpha, dtype_);
  }

  Array value() const {
    if (is_plain(alpha_)) return map(op_, primitive_, dtype_, {&a_, &b_});
    return compose(op_, dtype_, kAddScaled, a_, b_, factor());
  }

  void write_to_first(const Array& target) const {
    if (is_plain(alpha_)) return map_into(target, op_, primitive_, dtype_, {&a_, &b_});
    compose_into(target, op_, dtype_, kAddScaled, b_, factor());
  }

  Partial wrt_second() const {
    if (!is_plain(alpha_)) return scaled_wrt(b_, factor());
    return primitive_ == Op::kAdd ? identity_wrt(b_) : negated_wrt(b_);
  }

 private:
  Scalar factor() const { return primitive_ == Op::kAdd ? alpha_ : -alpha_; }

  std::string_view op_;
  Op primitive_;
  const Tensor& a_;
  const Tensor& b_;
  Scalar alpha_;
  Dtype dtype_;
};

template <class Other>
Tensor& sum_in_place(std::string_view op, Op primitive, OpOf<Other, Scalar> compute, const Tensor& self,
                     const Other& other, const Scalar& alpha) {
  return update(
      op, self, tensors_among(other), [&](const Tensor& old) { return compute(old, other, alpha); },
      [&](const Array& target) { Sum(op, primitive, self, operand(other), alpha).write_to_first(target); });
}

Array quotient(const Tensor& a, const Tensor& b) { return map("div", Op::kDiv, floating_dtype("div", a, b), {&a, &b}); }

template <class Other>
Tensor& divide_in_place(const Tensor& self, const Other& other) {
  return update(
      "div_", self, tensors_among(other), [&](const Tensor& old) { return div(old, other); },
      [&](const Array& target) {
        const Tensor& divisor = operand(other);
        map_into(target, "div_", Op::kDiv, floating_dtype("div_", self, divisor), {&self, &divisor});
      });
}

// An op on inference tensors alone is not recorded. But LibTorch treats the Scalar in these ops as a normal tensor, so
// for an inference tensor they call their two-tensor overload.
bool needs_normal_operand(const Tensor& self) { return records({&self}) && self.is_inference(); }

constexpr auto kOver = [](const Tensor& grad, const Tensor& divisor) { return grad / divisor; };

}  // namespace

Tensor add(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  if (on_complex::any(self, other)) return on_complex::add(self, other, alpha);
  const Sum sum("add", Op::kAdd, self, other, alpha);
  return differentiable("AddBackward0", sum.value(), {identity_wrt(self), sum.wrt_second()});
}

Tensor add(const Tensor& self, const Scalar& other, const Scalar& alpha) {
  if (self.is_complex()) return on_complex::add(self, number(other), alpha);
  if (needs_normal_operand(self)) return add(self, number(other), alpha);
  return differentiable("AddBackward1", Sum("add", Op::kAdd, self, number(other), alpha).value(), identity_wrt(self));
}

Tensor sub(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  if (on_complex::any(self, other)) return on_complex::add(self, other, -alpha);
  const Sum sum("sub", Op::kSub, self, other, alpha);
  return differentiable("SubBackward0", sum.value(), {identity_wrt(self), sum.wrt_second()});
}

Tensor sub(const Tensor& self, const Scalar& other, const Scalar& alpha) {
  if (self.is_complex()) return on_complex::add(self, number(other), -alpha);
  if (needs_normal_operand(self)) return sub(self, number(other), alpha);
  return differentiable("SubBackward1", Sum("sub", Op::kSub, self, number(other), alpha).value(), identity_wrt(self));
}

Tensor rsub(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  const Sum sum("rsub", Op::kSub, other, self, alpha);
  return differentiable("RsubBackward0", sum.value(), {sum.wrt_second(), identity_wrt(other)});
}

Tensor rsub(const Tensor& self, const Scalar& other, const Scalar& alpha) {
  if (needs_normal_operand(self)) return rsub(self, number(other), alpha);
  const Tensor minuend = number(other);
  const Sum sum("rsub", Op::kSub, minuend, self, alpha);
  return differentiable("RsubBackward1", sum.value(), sum.wrt_second());
}

Tensor neg(const Tensor& self) {
  if (self.is_complex()) return as_complex(neg(parts_of(self)));
  return differentiable("NegBackward0", map("neg", Op::kNeg, {&self}), negated_wrt(self));
}

Tensor mul(const Tensor& self, const Tensor& other) {
  if (on_complex::any(self, other)) return on_complex::mul(self, other);
  return differentiable("MulBackward0", map("mul", Op::kMul, {&self, &other}),
                        {scaled_wrt(self, other), scaled_wrt(other, self)});
}

Tensor mul(const Tensor& self, const Scalar& other) {
  if (self.is_complex()) return on_complex::mul(self, number(other));
  if (needs_normal_operand(self)) return mul(self, number(other));
  const Tensor factor = number(other);
  return differentiable("MulBackward1", map("mul", Op::kMul, {&self, &factor}), scaled_wrt(self, other));
}

Tensor div(const Tensor& self, const Tensor& other) {
  if (on_complex::any(self, other)) return on_complex::div(self, other);
  // Dividing twice does not overflow where `b * b` would.
  constexpr auto by_divisor = [](const Tensor& grad, const Tensor& a, const Tensor& b) { return -grad * (a / b / b); };
  return differentiable("DivBackward0", quotient(self, other),
                        {wrt(self, kOver, other), fused_wrt(other, by_divisor, self, other)});
}

Tensor div(const Tensor& self, const Scalar& other) {
  if (self.is_complex()) return on_complex::div(self, number(other));
  if (needs_normal_operand(self)) return div(self, number(other));
  return differentiable("DivBackward1", quotient(self, number(other)), wrt(self, kOver, other));
}

Tensor& neg_(const Tensor& self) { return in_place("neg_", Op::kNeg, neg, self); }

Tensor& PointwiseMethods::add_(const Tensor& other, const Scalar& alpha) const {
  if (on_complex::any(self(this), other))
    return on_complex::update("add_", self(this), [&](const Tensor& z) { return z.add(other, alpha); });
  return sum_in_place("add_", Op::kAdd, astern::add, self(this), other, alpha);
}

Tensor& PointwiseMethods::add_(const Scalar& other, const Scalar& alpha) const {
  if (self(this).is_complex())
    return on_complex::update("add_", self(this), [&](const Tensor& z) { return z.add(other, alpha); });
  return sum_in_place("add_", Op::kAdd, astern::add, self(this), other, alpha);
}

Tensor& PointwiseMethods::sub_(const Tensor& other, const Scalar& alpha) const {
  if (on_complex::any(self(this), other))
    return on_complex::update("sub_", self(this), [&](const Tensor& z) { return z.sub(other, alpha); });
  return sum_in_place("sub_", Op::kSub, astern::sub, self(this), other, alpha);
}

Tensor& PointwiseMethods::sub_(const Scalar& other, const Scalar& alpha) const {
  if (self(this).is_complex())
    return on_complex::update("sub_", self(this), [&](const Tensor& z) { return z.sub(other, alpha); });
  return sum_in_place("sub_", Op::kSub, astern::sub, self(this), other, alpha);
}

Tensor& PointwiseMethods::mul_(const Tensor& other) const {
  if (on_complex::any(self(this), other))
    return on_complex::update("mul_", self(this), [&](const Tensor& z) { return z.mul(other); });
  return in_place("mul_", Op::kMul, astern::mul, self(this), other);
}

Tensor& PointwiseMethods::mul_(const Scalar& other) const {
  if (self(this).is_complex())
    return on_complex::update("mul_", self(this), [&](const Tensor& z) { return z.mul(other); });
  return in_place("mul_", Op::kMul, astern::mul, self(this), other);
}

Tensor& PointwiseMethods::div_(const Tensor& other) const {
  if (on_complex::any(self(this), other))
    return on_complex::update("div_", self(this), [&](const Tensor& z) { return z.div(other); });
  return divide_in_place(self(this), other);
}
Tensor& PointwiseMethods::div_(const Scalar& other) const {
  if (self(this).is_complex())
    return on_complex::update("div_", self(this), [&](const Tensor& z) { return z.div(other); });
  return divide_in_place(self(this), other);
}

}  // namespace astern
