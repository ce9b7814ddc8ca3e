#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <tuple>
#include <type_traits>

#pragma GCC visibility push(default)
namespace astern {

/// Element types. The real ones are in the order of promotion.
enum class ScalarType : uint8_t { Bool, Byte, Int, Long, Float, Double, ComplexFloat, ComplexDouble };
using Dtype = ScalarType;

/// LibTorch's names for the dtypes. The names on one line mean the same type.
inline constexpr Dtype kBool = Dtype::Bool;
inline constexpr Dtype kUInt8 = Dtype::Byte, kByte = kUInt8, kU8 = kUInt8;
inline constexpr Dtype kInt32 = Dtype::Int, kInt = kInt32, kI32 = kInt32;
inline constexpr Dtype kInt64 = Dtype::Long, kLong = kInt64, kI64 = kInt64;
inline constexpr Dtype kFloat32 = Dtype::Float, kFloat = kFloat32, kF32 = kFloat32;
inline constexpr Dtype kFloat64 = Dtype::Double, kDouble = kFloat64, kF64 = kFloat64;
inline constexpr Dtype kComplexFloat = Dtype::ComplexFloat, kComplexDouble = Dtype::ComplexDouble;

/// Every dtype is one of complex, floating and integral, except that `kBool` is integral only if `include_bool`.
constexpr bool isComplexType(Dtype dtype) { return dtype >= kComplexFloat; }
constexpr bool isFloatingType(Dtype dtype) { return dtype == kFloat32 || dtype == kFloat64; }
constexpr bool isIntegralType(Dtype dtype, bool include_bool) {
  return dtype == kBool ? include_bool : dtype < kFloat32;
}

/// The dtype of a complex one's parts. Any other is returned as it is.
constexpr Dtype toRealValueType(Dtype dtype) {
  return dtype == kComplexFloat ? kFloat32 : dtype == kComplexDouble ? kFloat64 : dtype;
}

/// The size of one element, in bytes.
constexpr size_t elementSize(Dtype dtype) {
  if (dtype <= kUInt8) return 1;
  return dtype == kInt32 || dtype == kFloat32 ? 4 : dtype == kComplexDouble ? 16 : 8;
}

/// The type in which two tensors of these types are combined.
constexpr Dtype promote_types(Dtype a, Dtype b) {
  const Dtype higher = a < b ? b : a;
  return higher == kComplexFloat && (a == kFloat64 || b == kFloat64) ? kComplexDouble : higher;
}

/// The type of a real dtype's elements.
template <Dtype dtype>
using ElementOf =
    std::tuple_element_t<static_cast<size_t>(dtype), std::tuple<bool, uint8_t, int32_t, int64_t, float, double>>;

/// The dtype whose elements are `T`s.
template <class T>
constexpr Dtype dtype_of() {
  using U = std::remove_cv_t<T>;
  constexpr bool is_signed_integer = std::is_integral_v<U> && std::is_signed_v<U>;
  if constexpr (std::is_same_v<U, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<U, uint8_t>) {
    return kUInt8;
  } else if constexpr (is_signed_integer && sizeof(U) == 4) {
    return kInt32;
  } else if constexpr (is_signed_integer && sizeof(U) == 8) {
    return kInt64;
  } else if constexpr (std::is_same_v<U, float>) {
    return kFloat32;
  } else {
    static_assert(std::is_same_v<U, double>, "astern has no dtype for this element type");
    return kFloat64;
  }
}

/// The same as a constant, under LibTorch's name.
template <class T>
struct CppTypeToScalarType : std::integral_constant<Dtype, dtype_of<T>()> {};

/// The type of new floating-point tensors, in every thread: `kFloat32` until it is set to `kFloat64`. Setting it to any
/// other throws.
Dtype get_default_dtype();
void set_default_dtype(Dtype dtype);

/// LibTorch's name for the type, such as `Float`.
const char* toString(Dtype dtype);
std::ostream& operator<<(std::ostream& out, Dtype dtype);

}  // namespace astern
#pragma GCC visibility pop
