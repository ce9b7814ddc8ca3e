#include "engine/access.h"

namespace astern {
namespace {

// LibTorch converts a number on the left of `-` or `%` to the tensor's dtype, rather than promoting the tensor.
Tensor like_element_of(const Scalar& value, const Tensor& tensor) {
  return engine::number(value.isFloatingPoint() && !tensor.is_floating_point() ? value.toLong() : value);
}

}  // namespace

Tensor operator-(const Tensor& a) { return neg(a); }
Tensor operator~(const Tensor& a) { return bitwise_not(a); }

Tensor operator+(const Tensor& a, const Tensor& b) { return add(a, b); }
Tensor operator+(const Tensor& a, const Scalar& b) { return add(a, b); }
Tensor operator+(const Scalar& a, const Tensor& b) { return add(b, a); }

Tensor operator-(const Tensor& a, const Tensor& b) { return sub(a, b); }
Tensor operator-(const Tensor& a, const Scalar& b) { return sub(a, b); }
Tensor operator-(const Scalar& a, const Tensor& b) { return sub(like_element_of(a, b), b); }

Tensor operator*(const Tensor& a, const Tensor& b) { return mul(a, b); }
Tensor operator*(const Tensor& a, const Scalar& b) { return mul(a, b); }
Tensor operator*(const Scalar& a, const Tensor& b) { return mul(b, a); }

Tensor operator/(const Tensor& a, const Tensor& b) { return div(a, b); }
Tensor operator/(const Tensor& a, const Scalar& b) { return div(a, b); }
Tensor operator/(const Scalar& a, const Tensor& b) { return div(engine::number(a), b); }

Tensor operator%(const Tensor& a, const Tensor& b) { return remainder(a, b); }
Tensor operator%(const Tensor& a, const Scalar& b) { return remainder(a, b); }
Tensor operator%(const Scalar& a, const Tensor& b) { return remainder(like_element_of(a, b), b); }

Tensor operator&(const Tensor& a, const Tensor& b) { return bitwise_and(a, b); }
Tensor operator&(const Tensor& a, const Scalar& b) { return bitwise_and(a, b); }
Tensor operator&(const Scalar& a, const Tensor& b) { return bitwise_and(b, a); }

Tensor operator|(const Tensor& a, const Tensor& b) { return bitwise_or(a, b); }
Tensor operator|(const Tensor& a, const Scalar& b) { return bitwise_or(a, b); }
Tensor operator|(const Scalar& a, const Tensor& b) { return bitwise_or(b, a); }

Tensor operator^(const Tensor& a, const Tensor& b) { return bitwise_xor(a, b); }
Tensor operator^(const Tensor& a, const Scalar& b) { return bitwise_xor(a, b); }
Tensor operator^(const Scalar& a, const Tensor& b) { return bitwise_xor(b, a); }

Tensor operator==(const Tensor& a, const Tensor& b) { return eq(a, b); }
Tensor operator==(const Tensor& a, const Scalar& b) { return eq(a, b); }
Tensor operator==(const Scalar& a, const Tensor& b) { return eq(b, a); }

Tensor operator!=(const Tensor& a, const Tensor& b) { return ne(a, b); }
Tensor operator!=(const Tensor& a, const Scalar& b) { return ne(a, b); }
Tensor operator!=(const Scalar& a, const Tensor& b) { return ne(b, a); }

Tensor operator<(const Tensor& a, const Tensor& b) { return lt(a, b); }
Tensor operator<(const Tensor& a, const Scalar& b) { return lt(a, b); }
Tensor operator<(const Scalar& a, const Tensor& b) { return gt(b, a); }

Tensor operator<=(const Tensor& a, const Tensor& b) { return le(a, b); }
Tensor operator<=(const Tensor& a, const Scalar& b) { return le(a, b); }
Tensor operator<=(const Scalar& a, const Tensor& b) { return ge(b, a); }

Tensor operator>(const Tensor& a, const Tensor& b) { return gt(a, b); }
Tensor operator>(const Tensor& a, const Scalar& b) { return gt(a, b); }
Tensor operator>(const Scalar& a, const Tensor& b) { return lt(b, a); }

Tensor operator>=(const Tensor& a, const Tensor& b) { return ge(a, b); }
Tensor operator>=(const Tensor& a, const Scalar& b) { return ge(a, b); }
Tensor operator>=(const Scalar& a, const Tensor& b) { return le(b, a); }

Tensor& operator+=(const Tensor& a, const Tensor& b) { return a.add_(b); }
Tensor& operator+=(const Tensor& a, const Scalar& b) { return a.add_(b); }
Tensor& operator-=(const Tensor& a, const Tensor& b) { return a.sub_(b); }
Tensor& operator-=(const Tensor& a, const Scalar& b) { return a.sub_(b); }
Tensor& operator*=(const Tensor& a, const Tensor& b) { return a.mul_(b); }
Tensor& operator*=(const Tensor& a, const Scalar& b) { return a.mul_(b); }
Tensor& operator/=(const Tensor& a, const Tensor& b) { return a.div_(b); }
Tensor& operator/=(const Tensor& a, const Scalar& b) { return a.div_(b); }
Tensor& operator%=(const Tensor& a, const Tensor& b) { return a.remainder_(b); }
Tensor& operator%=(const Tensor& a, const Scalar& b) { return a.remainder_(b); }
Tensor& operator&=(const Tensor& a, const Tensor& b) { return a.bitwise_and_(b); }
Tensor& operator&=(const Tensor& a, const Scalar& b) { return a.bitwise_and_(b); }
Tensor& operator|=(const Tensor& a, const Tensor& b) { return a.bitwise_or_(b); }
Tensor& operator|=(const Tensor& a, const Scalar& b) { return a.bitwise_or_(b); }
Tensor& operator^=(const Tensor& a, const Tensor& b) { return a.bitwise_xor_(b); }
Tensor& operator^=(const Tensor& a, const Scalar& b) { return a.bitwise_xor_(b); }

}  // namespace astern
