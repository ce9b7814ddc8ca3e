#pragma once

#include <bit>
#include <cstdint>

#include "astern/core/array_ref.h"

namespace astern {

/// Mixes words into a hash, all of whose bits then depend on them.
constexpr void mix(uint64_t& hash, uint64_t word) { hash = std::rotl((hash + word + 1) * 0x9E3779B97F4A7C15, 32); }
inline void mix(uint64_t& hash, IntArrayRef words) {
  for (const int64_t word : words) mix(hash, word);
}

}  // namespace astern
