#include "astern/core/scalar.h"

#include <cmath>
#include <ostream>

#include "core/check.h"

namespace astern {
namespace {

[[noreturn]] void overflow(const Scalar& value, Dtype dtype) {
  fail("the value {} cannot be converted to {} without overflow", value, dtype);
}

int64_t within(const Scalar& value, int64_t low, int64_t high, Dtype dtype) {
  const double real = value.toDouble();
  if (!(real >= static_cast<double>(low) && real < static_cast<double>(high + 1))) overflow(value, dtype);
  return value.toLong();
}

float within(const Scalar& value, Dtype dtype) {
  const double real = value.toDouble();
  if (std::isfinite(real) && std::abs(real) > traits_of(dtype).max) overflow(value, dtype);
  return value.isFloatingPoint() ? static_cast<float>(real) : static_cast<float>(value.toLong());
}

}  // namespace

float Scalar::toFloat() const { return within(*this, kFloat32); }
Half Scalar::toHalf() const { return within(*this, kHalf); }
BFloat16 Scalar::toBFloat16() const { return within(*this, kBFloat16); }

int64_t Scalar::toLong() const {
  if (!isFloatingPoint()) return integer_;
  if (!(real_ >= -0x1p63 && real_ < 0x1p63)) overflow(*this, kInt64);
  return static_cast<int64_t>(real_);
}

int32_t Scalar::toInt() const { return static_cast<int32_t>(within(*this, INT32_MIN, INT32_MAX, kInt32)); }
int16_t Scalar::toShort() const { return static_cast<int16_t>(within(*this, INT16_MIN, INT16_MAX, kInt16)); }
int8_t Scalar::toChar() const { return static_cast<int8_t>(within(*this, INT8_MIN, INT8_MAX, kInt8)); }

uint8_t Scalar::toByte() const {
  // Negative integers wrap, so that adding -1 to bytes subtracts 1.
  return static_cast<uint8_t>(within(*this, isFloatingPoint() ? 0 : -UINT8_MAX, UINT8_MAX, kUInt8));
}

Scalar Scalar::operator-() const {
  if (isBoolean()) fail("a bool cannot be negated");
  if (isFloatingPoint()) return -real_;
  return 0 - static_cast<uint64_t>(integer_);
}

std::string to_text(const Scalar& value) {
  if (value.isBoolean()) return value.toBool() ? "true" : "false";
  return value.isFloatingPoint() ? fmt::format("{}", value.toDouble()) : std::to_string(value.toLong());
}

std::ostream& operator<<(std::ostream& out, const Scalar& value) {
  if (value.isFloatingPoint()) return out << value.toDouble();
  return out << to_text(value);
}

}  // namespace astern
