// C++'s operators on tensors. Each means the function of the same name; `%` is `remainder`, and `/` is true division.
// As in LibTorch, a number on the left of `-` or `%` is truncated if the tensor holds integers.
#pragma once

#include <iosfwd>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// `neg` and `bitwise_not`.
Tensor operator-(const Tensor& a);
Tensor operator~(const Tensor& a);

/// Element by element, with broadcasting and promotion, into a new tensor.
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, const Scalar& b);
Tensor operator+(const Scalar& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Scalar& b);
Tensor operator-(const Scalar& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Scalar& b);
Tensor operator*(const Scalar& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Scalar& b);
Tensor operator/(const Scalar& a, const Tensor& b);
Tensor operator%(const Tensor& a, const Tensor& b);
Tensor operator%(const Tensor& a, const Scalar& b);
Tensor operator%(const Scalar& a, const Tensor& b);
/// Bitwise, so for integers and bools only.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator&(const Tensor& a, const Scalar& b);
Tensor operator&(const Scalar& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Scalar& b);
Tensor operator|(const Scalar& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Scalar& b);
Tensor operator^(const Scalar& a, const Tensor& b);
/// These give a tensor of bools. For one answer, use `equal` or `allclose`.
Tensor operator==(const Tensor& a, const Tensor& b);
Tensor operator==(const Tensor& a, const Scalar& b);
Tensor operator==(const Scalar& a, const Tensor& b);
Tensor operator!=(const Tensor& a, const Tensor& b);
Tensor operator!=(const Tensor& a, const Scalar& b);
Tensor operator!=(const Scalar& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Scalar& b);
Tensor operator<(const Scalar& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Scalar& b);
Tensor operator<=(const Scalar& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Scalar& b);
Tensor operator>(const Scalar& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Scalar& b);
Tensor operator>=(const Scalar& a, const Tensor& b);

/// In place, as `add_` and its kin: every handle and view of `a` sees the change. They return `a`.
Tensor& operator+=(const Tensor& a, const Tensor& b);
Tensor& operator+=(const Tensor& a, const Scalar& b);
Tensor& operator-=(const Tensor& a, const Tensor& b);
Tensor& operator-=(const Tensor& a, const Scalar& b);
Tensor& operator*=(const Tensor& a, const Tensor& b);
Tensor& operator*=(const Tensor& a, const Scalar& b);
Tensor& operator/=(const Tensor& a, const Tensor& b);
Tensor& operator/=(const Tensor& a, const Scalar& b);
Tensor& operator%=(const Tensor& a, const Tensor& b);
Tensor& operator%=(const Tensor& a, const Scalar& b);
Tensor& operator&=(const Tensor& a, const Tensor& b);
Tensor& operator&=(const Tensor& a, const Scalar& b);
Tensor& operator|=(const Tensor& a, const Tensor& b);
Tensor& operator|=(const Tensor& a, const Scalar& b);
Tensor& operator^=(const Tensor& a, const Tensor& b);
Tensor& operator^=(const Tensor& a, const Scalar& b);

/// Prints the elements, and then the dtype and shape, as LibTorch does.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace astern
#pragma GCC visibility pop
