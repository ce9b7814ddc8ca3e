// C++'s operators on tensors. Each means the function of the same name; `%` is `remainder`, and `/` is true division.
// As in LibTorch, a number on the left of `-` or `%` is truncated if the tensor holds integers.
#pragma once

#include <iosfwd>

#include "astern/engine/forward.h"

namespace astern {

Tensor operator-(const Tensor& a);
Tensor operator~(const Tensor& a);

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
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator&(const Tensor& a, const Scalar& b);
Tensor operator&(const Scalar& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Scalar& b);
Tensor operator|(const Scalar& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Scalar& b);
Tensor operator^(const Scalar& a, const Tensor& b);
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
