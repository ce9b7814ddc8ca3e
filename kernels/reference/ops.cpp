#include "kernels/reference/ops.h"

#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/visit_dtype.h"
#include "kernels/fault.h"
#include "kernels/philox.h"

namespace astern::kernels::reference {
namespace {

using enum Op;

[[noreturn]] void throw_outside_domain() { throw_internal_error("accepts(op, dtype)", __FILE__, __LINE__); }

uint64_t random_bits(uint64_t counter, uint64_t key) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array<uint32_t, 4> x{low(counter), high(counter), 0, 0};
  std::array<uint32_t, 2> k{low(key), high(key)};
  for (int round = 0; round < philox::kRounds; ++round) {
    const uint64_t p = uint64_t{philox::kMultipliers[0]} * x[0];
    const uint64_t q = uint64_t{philox::kMultipliers[1]} * x[2];
    x = {high(q) ^ x[1] ^ k[0], low(q), high(p) ^ x[3] ^ k[1], low(p)};
    k = {k[0] + philox::kKeySteps[0], k[1] + philox::kKeySteps[1]};
  }
  return uint64_t{x[1]} << 32 | x[0];
}

double sigmoid(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }

template <class T>
  requires std::is_floating_point_v<T>
T compute(Op op, T a, T b, T c) {
  switch (op) {
    case kNeg: return -a;
    case kAbs: return std::abs(a);
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kRound: return std::nearbyint(a);
    case kTrunc: return std::trunc(a);
    case kSqrt: return std::sqrt(a);
    case kExp: return std::exp(a);
    case kExp2: return std::exp2(a);
    case kExpm1: return std::expm1(a);
    case kLog: return std::log(a);
    case kLog2: return std::log2(a);
    case kLog10: return std::log10(a);
    case kLog1p: return std::log1p(a);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTanh: return std::tanh(a);
    case kSigmoid: return static_cast<T>(sigmoid(a));
    case kErf: return std::erf(a);
    case kErfc: return std::erfc(a);
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kRem: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kAtan2: return std::atan2(a, b);
    case kMaximum: return a >= b || std::isnan(a) ? a : b;
    case kMinimum: return a <= b || std::isnan(a) ? a : b;
    case kMulAdd: return std::fma(a, b, c);
    default: throw_outside_domain();
  }
}

/// Works in 64 bits, where unsigned arithmetic wraps; the caller keeps the low `width` of them.
uint64_t compute_integer(Op op, int64_t a, int64_t b, int64_t c, uint64_t width) {
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  if ((op == kDiv || op == kRem) && b == 0) throw_fault(op, a, b);
  switch (op) {
    case kNeg: return -x;
    case kAbs: return a < 0 ? -x : x;
    case kNot: return width == 1 ? x ^ 1 : ~x;
    case kAdd: return x + y;
    case kSub: return x - y;
    case kMul: return x * y;
    case kDiv: return b == -1 ? -x : a / b;
    case kRem: return b == -1 ? 0 : a % b;
    case kMaximum: return std::max(a, b);
    case kMinimum: return std::min(a, b);
    case kAnd: return x & y;
    case kOr: return x | y;
    case kXor: return x ^ y;
    case kShiftLeft: return y < width ? x << y : 0;
    case kShiftRight: return a >> (y < width ? y : 63);
    case kCheckIndex:
    case kWrapIndex: {
      const uint64_t index = op == kWrapIndex && a < 0 ? x + y : x;
      if (b < 0 || index >= y) throw_fault(op, a, b);
      return index;
    }
    case kRandomBits: return random_bits(x, y);
    case kMulAdd: return x * y + c;
    default: throw_outside_domain();
  }
}

template <class T>
  requires std::is_integral_v<T>
T compute(Op op, T a, T b, T c) {
  return static_cast<T>(compute_integer(op, a, b, c, std::is_same_v<T, bool> ? 1 : 8 * sizeof(T)));
}

template <class To, class From>
To convert_to(From x) {
  if constexpr (is_narrow(dtype_of<From>())) {
    return convert_to<To>(static_cast<float>(x));
  } else if constexpr (is_narrow(dtype_of<To>())) {
    return static_cast<float>(x);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Signed = std::conditional_t<std::is_signed_v<To> && sizeof(To) < sizeof(int64_t), int32_t, int64_t>;
    constexpr Signed kLowest = std::numeric_limits<Signed>::min();
    return static_cast<To>(std::abs(x) < -static_cast<From>(kLowest) ? static_cast<Signed>(x) : kLowest);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace

Value convert(Value value, Dtype from, Dtype to) {
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(to, [&]<class To>(To) { return Value(convert_to<To>(value.as<From>())); });
  });
}

Value apply(Op op, Dtype dtype, Value a, Value b, Value c) {
  if (op == kWhere) return a.as<bool>() ? b : c;
  return visit_wide_dtype(dtype, [&]<class T>(T) {
    switch (op) {
      case kEq: return Value(a.as<T>() == b.as<T>());
      case kNe: return Value(a.as<T>() != b.as<T>());
      case kLt: return Value(a.as<T>() < b.as<T>());
      case kLe: return Value(a.as<T>() <= b.as<T>());
      default: return Value(compute(op, a.as<T>(), b.as<T>(), c.as<T>()));
    }
  });
}

}  // namespace astern::kernels::reference
