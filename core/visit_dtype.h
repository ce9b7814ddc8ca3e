#pragma once

#include <cstdint>

#include "core/check.h"

namespace astern {

/// Calls `fn` with a zero of the C++ type that holds `dtype`'s elements. It must not be narrow.
template <class Fn>
decltype(auto) visit_wide_dtype(Dtype dtype, const Fn& fn) {
  switch (dtype) {
    case kBool: return fn(bool{});
    case kUInt8: return fn(uint8_t{});
    case kInt8: return fn(int8_t{});
    case kInt16: return fn(int16_t{});
    case kInt32: return fn(int32_t{});
    case kInt64: return fn(int64_t{});
    case kFloat32: return fn(float{});
    case kFloat64: return fn(double{});
    case kHalf:
    case kBFloat16:
    case kComplexFloat:
    case kComplexDouble: fail("this op does not take {}", dtype);
  }
  fail("{} is not a dtype", static_cast<int>(dtype));
}

/// The same for any real dtype.
template <class Fn>
decltype(auto) visit_dtype(Dtype dtype, const Fn& fn) {
  if (dtype == kHalf) return fn(Half{});
  if (dtype == kBFloat16) return fn(BFloat16{});
  return visit_wide_dtype(dtype, fn);
}

}  // namespace astern
