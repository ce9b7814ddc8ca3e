#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "astern/core/narrow_floats.h"

namespace emulator {

/// An operand as tensor cores see it, if the math mode lets them be used: a float keeps ten bits of its fraction.
inline float as_operand(float value, bool tf32) {
  if (!tf32 || !std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU);
}

inline double as_operand(double value, bool /*tf32*/) { return value; }

/// The type in which elements of type `T` are multiplied and summed.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <int kDigits>
float as_operand(astern::NarrowFloat<kDigits> value, bool /*tf32*/) {
  return value;
}

}  // namespace emulator
