// For kernels of your own: running generic code with the C++ type of a dtype.
#pragma once

#include "astern/core/dtype.h"
#include "astern/core/utility.h"

/// Calls the lambda of the matching case and returns its result, or throws an `Error` that starts with `name`.
#define ASTERN_DISPATCH_SWITCH(dtype, name, ...)                                                             \
  [&] {                                                                                                      \
    const ::astern::Dtype astern_dtype = (dtype);                                                            \
    switch (astern_dtype) {                                                                                  \
      __VA_ARGS__                                                                                            \
      default: throw ::astern::Error(::astern::str(name, ": not implemented for the dtype ", astern_dtype)); \
    }                                                                                                        \
  }()

/// One case, in whose lambda `alias` names the type.
#define ASTERN_DISPATCH_CASE_AS(alias, dtype, ...)             \
  case dtype: {                                                \
    using alias [[maybe_unused]] = ::astern::ElementOf<dtype>; \
    return __VA_ARGS__();                                      \
  }

/// The same with the name `scalar_t`, for one dtype and for a family.
#define ASTERN_DISPATCH_CASE(dtype, ...) ASTERN_DISPATCH_CASE_AS(scalar_t, dtype, __VA_ARGS__)
#define ASTERN_DISPATCH_CASE_FLOATING(...) \
  ASTERN_DISPATCH_CASE(::astern::kFloat32, __VA_ARGS__) ASTERN_DISPATCH_CASE(::astern::kFloat64, __VA_ARGS__)
#define ASTERN_DISPATCH_CASE_INTEGRAL(...)            \
  ASTERN_DISPATCH_CASE(::astern::kUInt8, __VA_ARGS__) \
  ASTERN_DISPATCH_CASE(::astern::kInt8, __VA_ARGS__)  \
  ASTERN_DISPATCH_CASE(::astern::kInt16, __VA_ARGS__) \
  ASTERN_DISPATCH_CASE(::astern::kInt32, __VA_ARGS__) ASTERN_DISPATCH_CASE(::astern::kInt64, __VA_ARGS__)
