#include "nn/files/stored_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/check.h"

namespace astern::files {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are stored as they lie in memory");

// Widens the elements in place, from the last to the first, so that none is overwritten before it is read.
template <class Stored, auto widen>
void convert(void* data, int64_t count) {
  auto* bytes = static_cast<char*>(data);
  for (int64_t i = count; i-- > 0;) {
    Stored stored;
    std::memcpy(&stored, bytes + i * sizeof(stored), sizeof(stored));
    const auto value = widen(stored);
    std::memcpy(bytes + i * sizeof(value), &value, sizeof(value));
  }
}

template <class To>
To as(int64_t value) {
  return static_cast<To>(value);
}

float from_bfloat16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

float from_float16(uint32_t bits) {
  const uint32_t exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
  const uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent - 15 + 127;
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return (bits & 0x8000) != 0 ? -size : size;
}

// A dtype is saved as the first type that loads as it.
constexpr auto kTypes = std::to_array<StoredType>({
    {"BOOL", "BoolStorage", 1, kBool, convert<uint8_t, as<bool>>},  // Kernels rely on a bool being 0 or 1.
    {"U8", "ByteStorage", 1, kUInt8, nullptr},
    {"I32", "IntStorage", 4, kInt32, nullptr},
    {"I64", "LongStorage", 8, kInt64, nullptr},
    {"F32", "FloatStorage", 4, kFloat32, nullptr},
    {"F64", "DoubleStorage", 8, kFloat64, nullptr},
    {"F16", "HalfStorage", 2, kFloat32, convert<uint16_t, from_float16>},
    {"BF16", "BFloat16Storage", 2, kFloat32, convert<uint16_t, from_bfloat16>},
    {"I8", "CharStorage", 1, kInt32, convert<int8_t, as<int32_t>>},
    {"I16", "ShortStorage", 2, kInt32, convert<int16_t, as<int32_t>>},
    {"U16", "", 2, kInt32, convert<uint16_t, as<int32_t>>},
    {"U32", "", 4, kInt64, convert<uint32_t, as<int64_t>>},
});

}  // namespace

const StoredType* find_stored_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &StoredType::name);
  return found != kTypes.end() ? found : nullptr;
}

const StoredType* find_pickled_type(std::string_view storage_class) {
  const auto* found = std::ranges::find(kTypes, storage_class, &StoredType::storage_class);
  return found != kTypes.end() && !storage_class.empty() ? found : nullptr;
}

const StoredType& stored_type_of(Dtype dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &StoredType::dtype);
  ASTERN_ASSERT(found != kTypes.end());
  return *found;
}

}  // namespace astern::files
