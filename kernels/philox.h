// The constants of Philox-4x32-10 (Salmon and others, 2011), which defines `Op::kRandomBits`.
#pragma once

#include <array>
#include <cstdint>

namespace astern::kernels::philox {

inline constexpr int kRounds = 10;
inline constexpr std::array<uint32_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};

}  // namespace astern::kernels::philox
