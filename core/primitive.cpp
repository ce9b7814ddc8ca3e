#include "core/primitive.h"

#include <array>

namespace astern {
namespace {

using enum Domain;

constexpr OpInfo cheap(std::string_view name, int arity, Domain domain) { return {name, arity, domain}; }
constexpr OpInfo costly(std::string_view name, int arity, Domain domain) { return {name, arity, domain, false, true}; }
constexpr OpInfo predicate(std::string_view name, int arity, Domain domain) { return {name, arity, domain, true}; }

// In the order of `Op`.
constexpr std::array kOps{
    cheap("copy", 1, kAny),
    cheap("neg", 1, kNumeric),
    cheap("abs", 1, kNumeric),
    cheap("not", 1, kBits),
    cheap("floor", 1, kFloating),
    cheap("ceil", 1, kFloating),
    cheap("round", 1, kFloating),
    cheap("trunc", 1, kFloating),
    costly("sqrt", 1, kFloating),
    costly("exp", 1, kFloating),
    costly("exp2", 1, kFloating),
    costly("expm1", 1, kFloating),
    costly("log", 1, kFloating),
    costly("log2", 1, kFloating),
    costly("log10", 1, kFloating),
    costly("log1p", 1, kFloating),
    costly("sin", 1, kFloating),
    costly("cos", 1, kFloating),
    costly("tanh", 1, kFloating),
    costly("sigmoid", 1, kFloating),
    costly("erf", 1, kFloating),
    costly("erfc", 1, kFloating),
    cheap("add", 2, kAny),
    cheap("sub", 2, kNumeric),
    cheap("mul", 2, kAny),
    costly("div", 2, kNumeric),
    costly("rem", 2, kNumeric),
    costly("pow", 2, kFloating),
    costly("atan2", 2, kFloating),
    cheap("maximum", 2, kAny),
    cheap("minimum", 2, kAny),
    cheap("and", 2, kBits),
    cheap("or", 2, kBits),
    cheap("xor", 2, kBits),
    cheap("shift_left", 2, kInteger),
    cheap("shift_right", 2, kInteger),
    predicate("eq", 2, kAny),
    predicate("ne", 2, kAny),
    predicate("lt", 2, kAny),
    predicate("le", 2, kAny),
    cheap("check_index", 2, kIndex),
    cheap("wrap_index", 2, kIndex),
    costly("random_bits", 2, kIndex),
    cheap("where", 3, kAny),
    cheap("mul_add", 3, kNumeric),
};
static_assert(kOps.size() == kNumOps);

}  // namespace

const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

bool is_maths_function(Op op) { return info(op).is_costly && info(op).domain == Domain::kFloating && op != Op::kSqrt; }

bool accepts(Op op, Dtype dtype) {
  switch (info(op).domain) {
    case kAny: return true;
    case kNumeric: return dtype != kBool;
    case kFloating: return isFloatingType(dtype);
    case kInteger: return isIntegralType(dtype, false);
    case kBits: return isIntegralType(dtype, true);
    case kIndex: return dtype == kInt64;
  }
  return false;
}

bool can_fault(Op op, Dtype dtype) {
  if (op == Op::kDiv || op == Op::kRem) return !isFloatingType(dtype);
  return op == Op::kCheckIndex || op == Op::kWrapIndex;
}

std::string_view name(Reducer reducer) {
  constexpr std::array kNames{"sum", "prod", "max", "min"};
  return kNames[static_cast<size_t>(reducer)];
}

}  // namespace astern
