#include "kernels/cuda/op_source.h"

#include <fmt/format.h>

#include "core/visit_dtype.h"
#include "kernels/reducer.h"

namespace astern::kernels::cuda {
namespace {

using enum Op;

// In the forms below, `T` is the type, `U` an unsigned one in which its arithmetic wraps, and `f` the suffix of its
// maths functions.

const char* common_form(Op op) {
  switch (op) {
    case kEq: return "{a} == {b}";
    case kNe: return "{a} != {b}";
    case kLt: return "{a} < {b}";
    case kLe: return "{a} <= {b}";
    case kWhere: return "{a} ? {b} : {c}";
    default: throw_internal_error("accepts(op, dtype)", __FILE__, __LINE__);
  }
}

const char* floating_form(Op op) {
  switch (op) {
    case kNeg: return "-{a}";
    case kAbs: return "fabs{f}({a})";
    case kRound: return "rint{f}({a})";
    case kFloor:
    case kCeil:
    case kTrunc:
    case kSqrt:
    case kExp:
    case kExp2:
    case kExpm1:
    case kLog:
    case kLog2:
    case kLog10:
    case kLog1p:
    case kSin:
    case kCos:
    case kTanh:
    case kSigmoid:
    case kErf:
    case kErfc: return "{name}{f}({a})";
    case kAdd: return "{a} + {b}";
    case kSub: return "{a} - {b}";
    case kMul: return "{a} * {b}";
    case kDiv: return "{a} / {b}";
    case kRem: return "fmod{f}({a}, {b})";
    case kPow:
    case kAtan2: return "{name}{f}({a}, {b})";
    case kMaximum: return "{a} >= {b} || {a} != {a} ? {a} : {b}";
    case kMinimum: return "{a} <= {b} || {a} != {a} ? {a} : {b}";
    case kMulAdd: return "fma{f}({a}, {b}, {c})";
    default: return common_form(op);
  }
}

const char* bool_form(Op op) {
  switch (op) {
    case kNot: return "!{a}";
    case kAdd:
    case kMaximum:
    case kOr: return "{a} || {b}";
    case kMul:
    case kMinimum:
    case kAnd: return "{a} && {b}";
    case kXor: return "{a} != {b}";
    default: return common_form(op);
  }
}

const char* integer_form(Op op, bool is_signed) {
  switch (op) {
    case kNeg: return "{T}(0 - {U}({a}))";
    case kAbs: return is_signed ? "{a} < 0 ? {T}(0 - {U}({a})) : {a}" : "{a}";
    case kNot: return "{T}(~{a})";
    case kAdd: return "{T}({U}({a}) + {U}({b}))";
    case kSub: return "{T}({U}({a}) - {U}({b}))";
    case kMul: return "{T}({U}({a}) * {U}({b}))";
    case kDiv:
      return is_signed ? "{b} == 0 ? {fault} : {b} == -1 ? {T}(0 - {U}({a})) : {a} / {b}"
                       : "{T}({b} == 0 ? {fault} : {a} / {b})";
    case kRem:
      return is_signed ? "{b} == 0 ? {fault} : {b} == -1 ? 0 : {a} % {b}" : "{T}({b} == 0 ? {fault} : {a} % {b})";
    case kMaximum: return "{a} < {b} ? {b} : {a}";
    case kMinimum: return "{b} < {a} ? {b} : {a}";
    case kAnd: return "{T}({a} & {b})";
    case kOr: return "{T}({a} | {b})";
    case kXor: return "{T}({a} ^ {b})";
    case kShiftLeft: return "{T}({U}({b}) < {bits} ? {U}({a}) << {b} : 0)";
    case kShiftRight: return "{T}({a} >> ({U}({b}) < {bits} ? {b} : {bits} - 1))";
    case kCheckIndex: return "{a} >= 0 && {a} < {b} ? {a} : {fault}";
    case kWrapIndex: return "{b} > 0 && {a} >= -{b} && {a} < {b} ? ({a} < 0 ? {a} + {b} : {a}) : {fault}";
    case kRandomBits: return "random_bits({a}, {b})";
    case kMulAdd: return "{T}({U}({a}) * {U}({b}) + {U}({c}))";
    default: return common_form(op);
  }
}

}  // namespace

std::string_view value_type(Dtype dtype) {
  switch (dtype) {
    case kBool: return "bool";
    case kUInt8: return "u8";
    case kInt8: return "i8";
    case kInt16: return "short";
    case kInt32: return "int";
    case kInt64: return "i64";
    case kHalf: return "f16";
    case kBFloat16: return "bf16";
    case kFloat32: return "float";
    case kFloat64: return "double";
    case kComplexFloat:
    case kComplexDouble: break;
  }
  fail("no kernel takes {}", dtype);
}

std::string_view element_type(Dtype dtype) { return value_type(dtype == kBool ? kUInt8 : dtype); }

std::string conversion_source(std::string_view value, Dtype from, Dtype to) {
  if (from == to) return std::string(value);
  if (from != kFloat32 && to != kFloat32 && (is_narrow(from) || is_narrow(to)))
    return conversion_source(conversion_source(value, from, kFloat32), kFloat32, to);
  if (to == kBool) return fmt::format("{} != 0", value);
  if (isFloatingType(from) && !isFloatingType(to)) {
    return fmt::format("{}(to_integer<{}>({}))", value_type(to),
                       value_type(to == kUInt8 ? kInt64 : promote_types(to, kInt32)), value);
  }
  return fmt::format("{}({})", value_type(to), value);
}

std::string op_source(Op op, Dtype dtype, std::string_view a, std::string_view b, std::string_view c) {
  const char* form = isFloatingType(dtype) ? floating_form(op)
                     : dtype == kBool      ? bool_form(op)
                                           : integer_form(op, isSignedType(dtype));
  using fmt::arg;
  return fmt::format(fmt::runtime(form), arg("a", a), arg("b", b), arg("c", c), arg("name", info(op).name),
                     arg("T", value_type(dtype)), arg("U", dtype == kInt64 ? "u64" : "u32"),
                     arg("bits", dtype == kInt64 ? 64 : 32), arg("f", dtype == kFloat32 ? "f" : ""),
                     arg("fault", fmt::format("note_fault(fault, {}, {}, {})", static_cast<int>(op), a, b)));
}

std::string identity_source(Reducer reducer, Dtype dtype) {
  return visit_wide_dtype(wide(dtype), [&]<class T>(T) {
    const T value = identity<T>(reducer);
    if constexpr (std::is_floating_point_v<T>) {
      if (value != 0 && value != 1) return fmt::format("{}__int_as_float(0x7f800000)", value < 0 ? "-" : "");
    } else if constexpr (std::is_signed_v<T>) {
      if (value < 0) return fmt::format("{} - 1", value + 1);  // The lowest value has no literal.
    }
    return fmt::format("{}", value);
  });
}

}  // namespace astern::kernels::cuda
