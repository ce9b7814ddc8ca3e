#pragma once

#include <cstdint>

namespace astern::kernels {

/// How many parts of `size` it takes to cover `count`, which is not negative. It cannot overflow.
constexpr int64_t divide_up(int64_t count, int64_t size) { return count == 0 ? 0 : (count - 1) / size + 1; }

}  // namespace astern::kernels
