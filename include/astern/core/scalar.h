#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

#include "astern/core/dtype.h"

#pragma GCC visibility push(default)
namespace astern {

/// A number that remembers whether it was a bool, an integer or a floating-point value.
class Scalar {
 public:
  /// 0 by default. An integer is held as an int64, and a floating-point value as a double.
  constexpr Scalar() : Scalar(0) {}
  template <std::integral T>
  constexpr Scalar(T value) : type_(std::is_same_v<T, bool> ? kBool : kInt64), integer_(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  constexpr Scalar(T value) : type_(kFloat64), real_(static_cast<double>(value)) {}
  template <int kDigits>
  constexpr Scalar(NarrowFloat<kDigits> value) : Scalar(static_cast<float>(value)) {}

  /// `kBool`, `kInt64` or `kFloat64`.
  constexpr Dtype type() const { return type_; }
  /// These test the value's type. A bool is integral only if `include_bool`.
  constexpr bool isBoolean() const { return type_ == kBool; }
  constexpr bool isFloatingPoint() const { return type_ == kFloat64; }
  constexpr bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }

  /// Conversions to integers round towards zero. All throw if the value is outside the new type's range, except that
  /// `toByte` wraps integers down to -255.
  constexpr double toDouble() const { return isFloatingPoint() ? real_ : static_cast<double>(integer_); }
  constexpr bool toBool() const { return toDouble() != 0; }
  float toFloat() const;
  Half toHalf() const;
  BFloat16 toBFloat16() const;
  int64_t toLong() const;
  int32_t toInt() const;
  int16_t toShort() const;
  int8_t toChar() const;
  uint8_t toByte() const;

  /// Converts as the functions above do, to any `T` that has a dtype.
  template <class T>
  T to() const {
    constexpr Dtype dtype = dtype_of<T>();
    if constexpr (dtype == kBool) return toBool();
    if constexpr (dtype == kUInt8) return toByte();
    if constexpr (dtype == kInt8) return toChar();
    if constexpr (dtype == kInt16) return toShort();
    if constexpr (dtype == kInt32) return toInt();
    if constexpr (dtype == kInt64) return toLong();
    if constexpr (dtype == kHalf) return toHalf();
    if constexpr (dtype == kBFloat16) return toBFloat16();
    if constexpr (dtype == kFloat32) return toFloat();
    if constexpr (dtype == kFloat64) return toDouble();
  }

  /// Negates the value, and keeps its type. Throws for a bool.
  Scalar operator-() const;

 private:
  Dtype type_;
  union {
    int64_t integer_;
    double real_;
  };
};

/// A bool prints as `true` or `false`, and a floating-point value with the stream's precision.
std::ostream& operator<<(std::ostream& out, const Scalar& value);

}  // namespace astern
#pragma GCC visibility pop
