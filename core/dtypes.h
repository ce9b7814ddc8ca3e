// The table of dtypes, under the short names that the library itself uses.
#pragma once

#include <limits>

#include "astern/core/dtype.h"

namespace astern {

using detail::traits_of;

inline constexpr size_t kNumDtypes = detail::kDtypeTraits.size();

/// Bfloat16 and float16 are narrow: they only store values. Arithmetic on them is done in their wide dtype, float32.
constexpr bool is_narrow(Dtype dtype) { return isReducedFloatingType(dtype); }
constexpr Dtype wide(Dtype dtype) { return toOpMathType(dtype); }

/// Unlike `std::is_floating_point_v`, it counts the narrow types.
template <class T>
inline constexpr bool kIsFloating = !std::numeric_limits<T>::is_integer;

}  // namespace astern
