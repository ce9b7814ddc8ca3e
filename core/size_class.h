// Requests for memory are rounded up to a few sizes, so that a freed block also suits requests that differ a little.
#pragma once

#include <bit>
#include <cstdint>

#include "core/allocator.h"

namespace astern::memory {

inline constexpr int kClassesPerDoubling = 8;  // So a block wastes at most an eighth of itself.

struct SizeClass {
  int index;
  int64_t bytes;
};

/// The smallest class that holds `bytes`, which is positive.
constexpr SizeClass size_class(int64_t bytes) {
  constexpr auto kLinearRange = static_cast<uint64_t>(kAlignment * kClassesPerDoubling);
  const auto last = static_cast<uint64_t>(bytes - 1);
  const auto doublings = static_cast<int>(std::bit_width(last / kLinearRange / 2));
  const int64_t step = kAlignment << doublings;
  const int64_t steps = (bytes - 1) / step;
  return {doublings * kClassesPerDoubling + static_cast<int>(steps), (steps + 1) * step};
}

}  // namespace astern::memory
