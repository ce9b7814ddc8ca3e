// A convolution and its two gradients, as one primitive. Take the sum, over every `n`, `g`, `o`, `c`, `p` and `k`, of
//
//   input[n, g, c, p * stride - padding + k * dilation] * weight[g, o, c, k] * output[n, g, o, p]
//
// where `p` and `k` have an entry for each spatial dimension, and the input is zero beyond its edges. Given two of the
// three arrays, the primitive computes that sum's derivative with respect to the third. So the derivative of each form
// is another of them.
#pragma once

#include <array>
#include <cstdint>

#include "core/small_vector.h"

namespace astern::conv {

inline constexpr size_t kMostSpatialDims = 3;

/// Which of the sum's three arrays is meant.
enum Role : uint8_t { kInput, kWeight, kOutput };
inline constexpr std::array kRoles{kInput, kWeight, kOutput};

/// The roles of the two operands from which `result` is computed, in the order in which they are passed.
constexpr std::array<Role, 2> operands_of(Role result) {
  return {result == kInput ? kWeight : kInput, result == kOutput ? kWeight : kOutput};
}

/// Each list has an entry for each spatial dimension. `padding` is that before the first element; the padding after the
/// last follows from the arrays' sizes.
struct Geometry {
  Dims stride, padding, dilation;

  bool operator==(const Geometry&) const = default;
};

}  // namespace astern::conv
