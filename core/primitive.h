// The table of primitives. Every back end implements exactly these; all other arithmetic is composed from them.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtypes.h"

namespace astern {

/// A pointwise operation. Its operands all have one dtype, except `kWhere`'s condition, which is bool. Floating-point
/// ones follow IEEE 754 and <cmath> for NaN, infinities and signed zeros. Integer ones wrap. Those in a narrow dtype
/// are computed in float32, and rounded.
enum class Op : uint8_t {
  kCopy,  // Converts to the result's dtype. To bool: != 0. Float to integer: truncates, and gives the lowest value
          // for NaN and what does not fit. To uint8 it goes through int64, and to int8 and int16 through int32, and
          // keeps the low bits. To and from a narrow dtype it goes through float32.
  kNeg,
  kAbs,
  kNot,  // Logical on bool, bitwise on integers.
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kTrunc,
  kSqrt,
  kExp,
  kExp2,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  kSin,
  kCos,
  kTanh,
  kSigmoid,
  kErf,
  kErfc,

  kAdd,  // On bool: or.
  kSub,
  kMul,  // On bool: and.
  kDiv,  // On integers: truncates, and faults on a zero divisor.
  kRem,  // Has the dividend's sign, like fmod. On integers: faults on a zero divisor.
  kPow,
  kAtan2,
  kMaximum,  // Like `kMinimum`, it propagates NaN, and gives the first operand if the two compare equal.
  kMinimum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,   // A count that is negative, or not below the width, shifts every bit out.
  kShiftRight,  // Arithmetic on signed types.
  kEq,
  kNe,
  kLt,
  kLe,
  kCheckIndex,  // (i, n): i if 0 <= i < n. Otherwise it faults and gives 0.
  kWrapIndex,   // (i, n): the same, but -n <= i < 0 gives i + n.
  kRandomBits,  // (counter, key): the first 64 bits of Philox-4x32-10, with the upper counter words zero.

  kWhere,   // (condition, if true, if false)
  kMulAdd,  // (a, b, c): a * b + c, rounded once.
};
inline constexpr int kNumOps = static_cast<int>(Op::kMulAdd) + 1;

/// The dtypes in which an op can compute.
enum class Domain : uint8_t { kAny, kNumeric, kFloating, kInteger, kBits, kIndex };

struct OpInfo {
  std::string_view name;
  int arity;
  Domain domain;
  bool gives_bool = false;
  bool is_costly = false;  // Whether its result is worth storing rather than computing again.
};

const OpInfo& info(Op op);
/// Whether the op is one such as `exp`, whose result is an approximation.
bool is_maths_function(Op op);
bool accepts(Op op, Dtype dtype);
/// Whether some values make the op fail, rather than give a result.
bool can_fault(Op op, Dtype dtype);
inline Dtype result_dtype(Op op, Dtype dtype) { return info(op).gives_bool ? kBool : dtype; }

/// Combines elements in their own dtype, as `kAdd`, `kMul`, `kMaximum` and `kMinimum` do. Sums and products of floats
/// accumulate in float64 and round once.
enum class Reducer : uint8_t { kSum, kProd, kMax, kMin };

std::string_view name(Reducer reducer);

}  // namespace astern
