// The two floating-point types of 16 bits. Each converts to and from float, in which all arithmetic on it is done.
#pragma once

#include <bit>
#include <cstdint>
#include <iosfwd>
#include <limits>

#pragma GCC visibility push(default)
namespace astern {

/// A sign, an exponent, and `kDigits - 1` bits of fraction, as IEEE 754 lays them out.
template <int kDigits>
struct NarrowFloat {
  /// Marks the constructor that takes the bits as they are.
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  /// A float rounds to the nearest value, and a tie to the even one. A NaN stays a NaN.
  NarrowFloat() = default;
  constexpr NarrowFloat(uint16_t bits, from_bits_t /*tag*/) : x(bits) {}
  constexpr NarrowFloat(float value) : x(rounded(std::bit_cast<uint32_t>(value))) {}

  /// It is exact.
  constexpr operator float() const {
    if constexpr (kRebias == 0) return std::bit_cast<float>(uint32_t{x} << 16);
    const uint32_t sign = (x & 0x8000U) << 16, size = x & 0x7FFFU;
    if (size >= kInfinity) return std::bit_cast<float>(sign | kWideInfinity | size << kDropped);
    if (size >= kLeastNormal) return std::bit_cast<float>(sign | ((size << kDropped) + kRebias));
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F));
  }

  /// Each rounds its result.
  constexpr NarrowFloat& operator+=(float other) { return *this = *this + other; }
  constexpr NarrowFloat& operator-=(float other) { return *this = *this - other; }
  constexpr NarrowFloat& operator*=(float other) { return *this = *this * other; }
  constexpr NarrowFloat& operator/=(float other) { return *this = *this / other; }

  /// Prints it as a float.
  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, NarrowFloat value) {
    return out << static_cast<float>(value);
  }

  uint16_t x;  ///< The bits.

 private:
  static constexpr int kDropped = 24 - kDigits, kBias = (1 << (15 - kDigits)) - 1;
  static constexpr uint32_t kLeastNormal = 1U << (kDigits - 1), kInfinity = 0x8000U - kLeastNormal;
  static constexpr uint32_t kWideInfinity = 0x7F800000U, kRebias = uint32_t{127 - kBias} << 23;

  static constexpr uint32_t shifted_to_nearest(uint32_t bits, int count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
  }

  static constexpr uint16_t rounded(uint32_t bits) {
    const uint32_t sign = bits >> 16 & 0x8000U, size = bits & 0x7FFFFFFFU;
    if (size > kWideInfinity) return static_cast<uint16_t>(kInfinity | kLeastNormal / 2);
    if (kRebias != 0 && size < kRebias + (1U << 23)) {  // It becomes subnormal, and so loses more bits.
      const int lost = kDropped + 128 - kBias - static_cast<int>(size >> 23);
      return static_cast<uint16_t>(sign | (lost > 24 ? 0 : shifted_to_nearest((size & 0x7FFFFFU) | 1U << 23, lost)));
    }
    const uint32_t nearest = shifted_to_nearest(size - kRebias, kDropped);
    return static_cast<uint16_t>(sign | (nearest < kInfinity ? nearest : kInfinity));
  }
};

/// The elements of `kBFloat16`, which has float's range, and of `kHalf`, whose largest value is 65,504.
using BFloat16 = NarrowFloat<8>;
using Half = NarrowFloat<11>;

}  // namespace astern
#pragma GCC visibility pop

/// As for float.
template <int kDigits>
struct std::numeric_limits<astern::NarrowFloat<kDigits>> {
  using Type = astern::NarrowFloat<kDigits>;

  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true, is_bounded = true;
  static constexpr int radix = 2, digits = kDigits, digits10 = (kDigits - 1) * 3 / 10, max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (15 - kDigits), min_exponent = 3 - max_exponent;

  static constexpr Type infinity() { return numeric_limits<float>::infinity(); }
  static constexpr Type quiet_NaN() { return numeric_limits<float>::quiet_NaN(); }
  static constexpr Type max() { return {static_cast<uint16_t>(infinity().x - 1), Type::from_bits()}; }
  static constexpr Type lowest() { return -max(); }
  static constexpr Type min() { return {1U << (kDigits - 1), Type::from_bits()}; }
  static constexpr Type denorm_min() { return {1, Type::from_bits()}; }
  static constexpr Type epsilon() { return 1.0F / (1 << (kDigits - 1)); }
};
