#include "kernels/cpu/emit_op.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/check.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/arguments.h"
#include "kernels/cpu/emit_math.h"
#include "kernels/philox.h"
#include "kernels/reducer.h"

namespace astern::kernels::cpu {
namespace {

using enum Op;
using ir::Intrinsic;
using ir::Value;

bool is_signed(const Value& a) { return isSignedType(a.dtype()); }

Value convert(const Value& a, Dtype dtype) {
  if (!isFloatingType(a.dtype()) || !isIntegralType(dtype, false)) return cast(a, dtype);
  if (is_narrow(a.dtype())) return convert(cast(a, kFloat32), dtype);
  if (isSignedType(dtype) && dtype != kInt64)
    return cast(select(abs(a) < 0x1p31, cast(a, kInt32), std::numeric_limits<int32_t>::min()), dtype);
  return cast(select(abs(a) < 0x1p63, cast(a, kInt64), std::numeric_limits<int64_t>::min()), dtype);
}

Value absolute(const Value& a) { return isFloatingType(a.dtype()) ? abs(a) : select(a < 0, -a, a); }

/// Vectors can divide only floats. For integers of up to 52 bits, float64 gives the same.
Value truncated_quotient(const Value& a, const Value& b) {
  if (!a.is_vector() && !b.is_vector()) return a / b;
  const Value x = cast(a, kFloat64), y = cast(b, kFloat64), is_far = (abs(x) >= 0x1p52) | (abs(y) >= 0x1p52);
  const Value near = cast(select(is_far, 0, x / y), a.dtype());
  if (a.dtype() != kInt64) return near;
  return when(any(is_far), {near}, [&] { return ir::Values{a / b}; }, ir::Odds::kRare)[0];
}

/// The divisor is not zero in any lane that matters, but the others must not trap; nor must the lowest value over -1.
Value divide_integers(Op op, const Value& a, const Value& b) {
  const Value negates = is_signed(a) ? equal(b, -1) : equal(b, 0);
  const Value divisor = select(equal(b, 0) | negates, 1, b);
  const Value quotient = truncated_quotient(a, divisor);
  return op == kRem ? a - quotient * divisor : select(negates, -a, quotient);
}

Value shift(Op op, const Value& a, const Value& count) {
  const int last_bit = 8 * static_cast<int>(elementSize(a.dtype())) - 1;
  const Value fits = equal(count & ~last_bit, 0);
  const Value clamped = select(fits, count, last_bit);
  if (op == kShiftRight && is_signed(a)) return a >> clamped;
  return select(fits, op == kShiftLeft ? a << clamped : a >> clamped, 0);
}

Value random_bits(const Value& counter, const Value& key) {
  const auto low = [](const Value& x) { return x & int64_t{0xFFFFFFFF}; };
  // The words sit in 64-bit lanes, whose upper halves hold rubbish until they are multiplied.
  std::array<Value, 4> x{counter, counter >> 32, counter.like(0), counter.like(0)};
  std::array<Value, 2> k{key, key >> 32};
  for (int round = 0; round < philox::kRounds; ++round) {
    const Value p = low(x[0]) * int64_t{philox::kMultipliers[0]};
    const Value q = low(x[2]) * int64_t{philox::kMultipliers[1]};
    x = {low(q >> 32) ^ x[1] ^ k[0], q, low(p >> 32) ^ x[3] ^ k[1], p};
    k = {k[0] + int64_t{philox::kKeySteps[0]}, k[1] + int64_t{philox::kKeySteps[1]}};
  }
  return x[1] << 32 | low(x[0]);
}

void fault_if(const ir::Function& function, Value is_bad, Op op, ArrayRef<Value> args, const ActiveLanes& active) {
  if (is_bad.is_vector() && active.mask.is_vector()) is_bad = is_bad & active.mask;
  fail_if(any(is_bad), [&] {
    const Value lane = is_bad.is_vector() ? first_true(is_bad) : 0;
    const auto set = [&](size_t offset, const Value& value) {
      store(function.address_of(offsetof(Arguments, fault) + offset), cast(value, kInt64));
    };
    set(offsetof(Fault, op), function.constant(kInt64, static_cast<int>(op)));
    set(offsetof(Fault, first), lane_of(args[0], lane));
    set(offsetof(Fault, second), lane_of(args[1], lane));
  });
}

Value emit_faulting(const ir::Function& function, Op op, ArrayRef<Value> args, const ActiveLanes& active) {
  const Value &a = args[0], &b = args[1];
  if (op == kDiv || op == kRem) {
    fault_if(function, equal(b, 0), op, args, active);
    return divide_integers(op, a, b);
  }
  const Value index = op == kWrapIndex ? select(a < 0, a + b, a) : a;
  fault_if(function, (index < 0) | (index >= b) | (b < 0), op, args, active);
  return index;
}

Value emit_unary(Op op, const Value& a) {
  switch (op) {
    case kNeg: return -a;
    case kAbs: return absolute(a);
    case kNot: return ~a;
    case kFloor: return apply(Intrinsic::kFloor, a);
    case kCeil: return apply(Intrinsic::kCeil, a);
    case kRound: return apply(Intrinsic::kRound, a);
    case kTrunc: return apply(Intrinsic::kTrunc, a);
    case kSqrt: return apply(Intrinsic::kSqrt, a);
    case kExp: return math::exp(a);
    case kExp2: return math::exp2(a);
    case kExpm1: return math::expm1(a);
    case kLog: return math::log(a);
    case kLog2: return math::log2(a);
    case kLog10: return math::log10(a);
    case kLog1p: return math::log1p(a);
    case kSin: return math::sin(a);
    case kCos: return math::cos(a);
    case kTanh: return math::tanh(a);
    case kSigmoid: return math::sigmoid(a);
    case kErf: return math::erf(a);
    default: throw_internal_error("the op is unary", __FILE__, __LINE__);
  }
}

}  // namespace

Value emit_combination(Op op, const Value& a, const Value& b) {
  switch (op) {
    case kAdd: return a.dtype() == kBool ? a | b : a + b;
    case kSub: return a - b;
    case kMul: return a.dtype() == kBool ? a & b : a * b;
    case kDiv: return a / b;
    // In a reduction `a` is the running result, so as little as possible waits for it.
    case kMaximum: return select(is_nan(b), b, select(b > a, b, a));
    case kMinimum: return select(is_nan(b), b, select(b < a, b, a));
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft:
    case kShiftRight: return shift(op, a, b);
    case kRandomBits: return random_bits(a, b);
    default: throw_internal_error("the op is a combination", __FILE__, __LINE__);
  }
}

Value emit_op(const ir::Function& function, Op op, Dtype result, ArrayRef<Value> args, const ActiveLanes& active) {
  if (can_fault(op, result)) return emit_faulting(function, op, args, active);
  switch (op) {
    case kCopy: return convert(args[0], result);
    case kErfc: return math::erfc(args[0]);
    case kRem: return math::fmod(args[0], args[1]);
    case kPow: return math::pow(args[0], args[1]);
    case kAtan2: return math::atan2(args[0], args[1]);
    case kEq: return equal(args[0], args[1]);
    case kNe: return ~equal(args[0], args[1]);
    case kLt: return args[0] < args[1];
    case kLe: return args[0] <= args[1];
    case kWhere: return select(args[0], args[1], args[2]);
    case kMulAdd: return fma(args[0], args[1], args[2]);
    default: return args.size() == 1 ? emit_unary(op, args[0]) : emit_combination(op, args[0], args[1]);
  }
}

Value emit_identity(const ir::Function& function, Reducer reducer, Dtype dtype) {
  const Dtype accumulator = accumulator_dtype(reducer, dtype);
  return visit_wide_dtype(accumulator, [&]<class T>(T) {
    using Literal = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    return function.constant(accumulator, static_cast<Literal>(identity<T>(reducer)));
  });
}

int cost_of(Op op) {
  if (op == kErfc || op == kPow || op == kAtan2) return 100;
  if (op == kRandomBits || op == kLog2 || op == kLog10) return 50;
  return info(op).is_costly ? 12 : 1;
}

}  // namespace astern::kernels::cpu
