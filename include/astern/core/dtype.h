#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <tuple>
#include <type_traits>

#include "astern/core/narrow_floats.h"

#pragma GCC visibility push(default)
namespace astern {

/// Element types. Their order means nothing, but an `IValue` in a file holds one by its number.
enum class ScalarType : uint8_t {
  Bool,
  Byte,
  Int,
  Long,
  Float,
  Double,
  ComplexFloat,
  ComplexDouble,
  Char,
  Short,
  Half,
  BFloat16
};
using Dtype = ScalarType;

/// LibTorch's names for the dtypes. The names on one line mean the same type.
inline constexpr Dtype kBool = Dtype::Bool;
inline constexpr Dtype kUInt8 = Dtype::Byte, kByte = kUInt8, kU8 = kUInt8;
inline constexpr Dtype kInt8 = Dtype::Char, kChar = kInt8, kI8 = kInt8;
inline constexpr Dtype kInt16 = Dtype::Short, kShort = kInt16, kI16 = kInt16;
inline constexpr Dtype kInt32 = Dtype::Int, kInt = kInt32, kI32 = kInt32;
inline constexpr Dtype kInt64 = Dtype::Long, kLong = kInt64, kI64 = kInt64;
inline constexpr Dtype kFloat16 = Dtype::Half, kHalf = kFloat16, kF16 = kFloat16;
inline constexpr Dtype kBFloat16 = Dtype::BFloat16;
inline constexpr Dtype kFloat32 = Dtype::Float, kFloat = kFloat32, kF32 = kFloat32;
inline constexpr Dtype kFloat64 = Dtype::Double, kDouble = kFloat64, kF64 = kFloat64;
inline constexpr Dtype kComplexFloat = Dtype::ComplexFloat, kComplexDouble = Dtype::ComplexDouble;

namespace detail {

/// All that the library knows of a dtype. The numbers of a complex one are those of its parts.
struct DtypeTraits {
  enum class Kind : uint8_t { kTruth, kInteger, kFloating, kComplex };

  template <class T>
  static constexpr DtypeTraits of(const char* name, const char* torch_name, Kind kind) {
    using Limits = std::numeric_limits<T>;
    return {name,
            torch_name,
            kind,
            sizeof(T) * (kind == Kind::kComplex ? 2 : 1),
            Limits::digits,
            static_cast<double>(Limits::lowest()),
            static_cast<double>(Limits::max()),
            static_cast<double>(Limits::epsilon())};
  }

  const char *name, *torch_name;
  Kind kind;
  size_t bytes;
  int digits;
  double lowest, max, epsilon;
};

/// A row for each dtype, by its number.
inline constexpr auto kDtypeTraits = [] {
  using enum DtypeTraits::Kind;
  return std::array{DtypeTraits::of<bool>("bool", "Bool", kTruth),
                    DtypeTraits::of<uint8_t>("uint8", "Byte", kInteger),
                    DtypeTraits::of<int32_t>("int32", "Int", kInteger),
                    DtypeTraits::of<int64_t>("int64", "Long", kInteger),
                    DtypeTraits::of<float>("float32", "Float", kFloating),
                    DtypeTraits::of<double>("float64", "Double", kFloating),
                    DtypeTraits::of<float>("complex64", "ComplexFloat", kComplex),
                    DtypeTraits::of<double>("complex128", "ComplexDouble", kComplex),
                    DtypeTraits::of<int8_t>("int8", "Char", kInteger),
                    DtypeTraits::of<int16_t>("int16", "Short", kInteger),
                    DtypeTraits::of<Half>("float16", "Half", kFloating),
                    DtypeTraits::of<BFloat16>("bfloat16", "BFloat16", kFloating)};
}();
using Elements =
    std::tuple<bool, uint8_t, int32_t, int64_t, float, double, void, void, int8_t, int16_t, Half, BFloat16>;

/// The row of one dtype.
constexpr const DtypeTraits& traits_of(Dtype dtype) { return kDtypeTraits[static_cast<size_t>(dtype)]; }

}  // namespace detail

/// The size of one element, in bytes.
constexpr size_t elementSize(Dtype dtype) { return detail::traits_of(dtype).bytes; }

/// Every dtype is one of complex, floating and integral, except that `kBool` is integral only if `include_bool`.
constexpr bool isComplexType(Dtype dtype) {
  return detail::traits_of(dtype).kind == detail::DtypeTraits::Kind::kComplex;
}
constexpr bool isFloatingType(Dtype dtype) {
  return detail::traits_of(dtype).kind == detail::DtypeTraits::Kind::kFloating;
}
constexpr bool isIntegralType(Dtype dtype, bool include_bool) {
  return dtype == kBool ? include_bool : detail::traits_of(dtype).kind == detail::DtypeTraits::Kind::kInteger;
}
/// Whether it has negative values.
constexpr bool isSignedType(Dtype dtype) { return detail::traits_of(dtype).lowest < 0; }
/// Whether it is `kHalf` or `kBFloat16`, the narrow dtypes.
constexpr bool isReducedFloatingType(Dtype dtype) { return isFloatingType(dtype) && elementSize(dtype) == 2; }

/// The dtype in which arithmetic on this one is done: float32 for a narrow one, and otherwise itself.
constexpr Dtype toOpMathType(Dtype dtype) { return isReducedFloatingType(dtype) ? kFloat32 : dtype; }

/// The dtype of a complex one's parts. Any other is returned as it is.
constexpr Dtype toRealValueType(Dtype dtype) {
  return dtype == kComplexFloat ? kFloat32 : dtype == kComplexDouble ? kFloat64 : dtype;
}

/// The type in which two tensors of these types are combined.
constexpr Dtype promote_types(Dtype a, Dtype b) {
  if (a == b) return a;
  const detail::DtypeTraits &first = detail::traits_of(a), &second = detail::traits_of(b);
  if (first.kind == second.kind && first.bytes == second.bytes) return isFloatingType(a) ? kFloat32 : kInt16;
  const Dtype higher = (first.kind != second.kind ? first.kind > second.kind : first.bytes > second.bytes) ? a : b;
  return higher == kComplexFloat && (a == kFloat64 || b == kFloat64) ? kComplexDouble : higher;
}
constexpr Dtype promoteTypes(Dtype a, Dtype b) { return promote_types(a, b); }

/// The type of a real dtype's elements, and that in which arithmetic on `T` is done.
template <Dtype dtype>
using ElementOf = std::tuple_element_t<static_cast<size_t>(dtype), detail::Elements>;
template <class T>
using opmath_type = std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;

/// The dtype whose elements are `T`s.
template <class T>
constexpr Dtype dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool> || std::is_same_v<U, uint8_t>) {
    return std::is_same_v<U, bool> ? kBool : kUInt8;
  } else if constexpr (std::is_integral_v<U> && std::is_signed_v<U>) {
    return sizeof(U) == 1 ? kInt8 : sizeof(U) == 2 ? kInt16 : sizeof(U) == 4 ? kInt32 : kInt64;
  } else if constexpr (std::is_same_v<U, Half> || std::is_same_v<U, BFloat16>) {
    return std::is_same_v<U, Half> ? kHalf : kBFloat16;
  } else {
    static_assert(std::is_same_v<U, float> || std::is_same_v<U, double>, "astern has no dtype for this element type");
    return std::is_same_v<U, float> ? kFloat32 : kFloat64;
  }
}

/// The same as a constant, under LibTorch's name.
template <class T>
struct CppTypeToScalarType : std::integral_constant<Dtype, dtype_of<T>()> {};

/// The type of new floating-point tensors, in every thread: `kFloat32` until it is set. Setting it to a dtype that is
/// not floating-point throws.
Dtype get_default_dtype();
void set_default_dtype(Dtype dtype);

/// LibTorch's name for the type, such as `Float`.
const char* toString(Dtype dtype);
std::ostream& operator<<(std::ostream& out, Dtype dtype);

}  // namespace astern
#pragma GCC visibility pop
