// astern under LibTorch's names, for programs that are to build unchanged. Every other header here is this one.
#pragma once

#if __cplusplus < 202002L
#error "astern needs C++20: compile with -std=c++20 or later"
#endif

// Programs use these without including them, since LibTorch's headers do.
#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cassert>
#include <cctype>
#include <chrono>
#include <climits>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <queue>
#include <set>
#include <sstream>
#include <stack>
#include <string>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "astern/astern.h"
#include "astern/core/container_printing.h"

namespace torch = astern;
namespace at = astern;
namespace c10 = astern;

// Where LibTorch puts its own, so that they are found from any namespace.
namespace std {
using astern::container_printing::operator<<;
}

// Older releases of LibTorch had `linalg::det` for `linalg_det`, and so on.
#define ASTERN_OLDER_NAME(name)                           \
  template <class... Args>                                \
  auto name(const Tensor& a, Args&&... args) {            \
    return linalg_##name(a, std::forward<Args>(args)...); \
  }
namespace astern::linalg {
ASTERN_OLDER_NAME(cholesky)
ASTERN_OLDER_NAME(det)
ASTERN_OLDER_NAME(eigh)
ASTERN_OLDER_NAME(eigvalsh)
ASTERN_OLDER_NAME(inv)
ASTERN_OLDER_NAME(lstsq)
ASTERN_OLDER_NAME(lu)
ASTERN_OLDER_NAME(lu_factor)
ASTERN_OLDER_NAME(matrix_exp)
ASTERN_OLDER_NAME(matrix_norm)
ASTERN_OLDER_NAME(matrix_power)
ASTERN_OLDER_NAME(matrix_rank)
ASTERN_OLDER_NAME(norm)
ASTERN_OLDER_NAME(pinv)
ASTERN_OLDER_NAME(qr)
ASTERN_OLDER_NAME(slogdet)
ASTERN_OLDER_NAME(solve)
ASTERN_OLDER_NAME(solve_triangular)
ASTERN_OLDER_NAME(svd)
ASTERN_OLDER_NAME(svdvals)
ASTERN_OLDER_NAME(vector_norm)
}  // namespace astern::linalg
#undef ASTERN_OLDER_NAME

// The release whose behaviour astern follows.
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 14
#define TORCH_VERSION_PATCH 1
#define TORCH_VERSION "2.14.1"

#define FORWARD_HAS_DEFAULT_ARGS ASTERN_FORWARD_DEFAULTS
#define TORCH_API
#define TORCH_ARG ASTERN_ARG
#define TORCH_MODULE ASTERN_MODULE
#define TORCH_MODULE_IMPL ASTERN_MODULE_IMPL

// Each of these throws `c10::Error`.
#define TORCH_CHECK ASTERN_CHECK
#define TORCH_CHECK_INDEX ASTERN_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED ASTERN_CHECK
#define TORCH_CHECK_TYPE ASTERN_CHECK
#define TORCH_CHECK_VALUE ASTERN_CHECK
#define TORCH_INTERNAL_ASSERT ASTERN_CHECK
#define AT_ASSERT ASTERN_CHECK
#define AT_ASSERTM ASTERN_CHECK
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY ASTERN_CHECK
#define TORCH_CHECK_EQ(a, b) ASTERN_CHECK_ORDER(a, ==, b)
#define TORCH_CHECK_NE(a, b) ASTERN_CHECK_ORDER(a, !=, b)
#define TORCH_CHECK_LT(a, b) ASTERN_CHECK_ORDER(a, <, b)
#define TORCH_CHECK_LE(a, b) ASTERN_CHECK_ORDER(a, <=, b)
#define TORCH_CHECK_GT(a, b) ASTERN_CHECK_ORDER(a, >, b)
#define TORCH_CHECK_GE(a, b) ASTERN_CHECK_ORDER(a, >=, b)
#define AT_ERROR(...) throw ::astern::Error(::astern::str(__VA_ARGS__))

#define TORCH_WARN(...) (::std::cerr << ::astern::str("Warning: ", __VA_ARGS__, '\n'))
#define TORCH_WARN_ONCE(...)                                               \
  do {                                                                     \
    [[maybe_unused]] static const bool warned = !!TORCH_WARN(__VA_ARGS__); \
  } while (false)

#define AT_DISPATCH_SWITCH ASTERN_DISPATCH_SWITCH
#define AT_DISPATCH_CASE ASTERN_DISPATCH_CASE
#define AT_DISPATCH_CASE_FLOATING_TYPES ASTERN_DISPATCH_CASE_FLOATING
#define AT_DISPATCH_CASE_INTEGRAL_TYPES ASTERN_DISPATCH_CASE_INTEGRAL
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  ASTERN_DISPATCH_CASE_INTEGRAL(__VA_ARGS__) ASTERN_DISPATCH_CASE_FLOATING(__VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(extra, dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_INTEGRAL_TYPES_AND(extra, dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(dtype, name, ...) AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND(extra, dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) AT_DISPATCH_FLOATING_TYPES_AND(::astern::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, dtype, name, ...)                               \
  AT_DISPATCH_SWITCH(dtype, name,                                                                      \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(first, __VA_ARGS__) \
                         AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND2(first, second, dtype, name, ...)                               \
  AT_DISPATCH_SWITCH(dtype, name,                                                                 \
                     AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(first, __VA_ARGS__) \
                         AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(dtype, name, ...) \
  AT_DISPATCH_SWITCH(                                        \
      dtype, name, AT_DISPATCH_CASE(::astern::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::astern::kBFloat16, __VA_ARGS__))
#define AT_DISPATCH_INDEX_TYPES(dtype, name, ...)                                    \
  AT_DISPATCH_SWITCH(dtype, name,                                                    \
                     ASTERN_DISPATCH_CASE_AS(index_t, ::astern::kInt32, __VA_ARGS__) \
                         ASTERN_DISPATCH_CASE_AS(index_t, ::astern::kInt64, __VA_ARGS__))
