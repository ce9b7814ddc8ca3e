#pragma once

#include <cstdint>

#include "core/check.h"

namespace astern {

/// Calls `fn` with a zero of the C++ type that holds `dtype`'s elements.
template <class Fn>
decltype(auto) visit_dtype(Dtype dtype, const Fn& fn) {
  switch (dtype) {
    case kBool: return fn(bool{});
    case kUInt8: return fn(uint8_t{});
    case kInt32: return fn(int32_t{});
    case kInt64: return fn(int64_t{});
    case kFloat32: return fn(float{});
    case kFloat64: return fn(double{});
    case kComplexFloat:
    case kComplexDouble: fail("this op does not take {}", dtype);
  }
  fail("{} is not a dtype", static_cast<int>(dtype));
}

}  // namespace astern
