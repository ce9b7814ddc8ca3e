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

// A dtype is saved as the first type that loads as it.
constexpr auto kTypes = std::to_array<StoredType>({
    {"BOOL", "BoolStorage", 1, kBool, convert<uint8_t, as<bool>>},  // Kernels rely on a bool being 0 or 1.
    {"U8", "ByteStorage", 1, kUInt8, nullptr},
    {"I32", "IntStorage", 4, kInt32, nullptr},
    {"I64", "LongStorage", 8, kInt64, nullptr},
    {"F32", "FloatStorage", 4, kFloat32, nullptr},
    {"F64", "DoubleStorage", 8, kFloat64, nullptr},
    {"F16", "HalfStorage", 2, kHalf, nullptr},
    {"BF16", "BFloat16Storage", 2, kBFloat16, nullptr},
    {"I8", "CharStorage", 1, kInt8, nullptr},
    {"I16", "ShortStorage", 2, kInt16, nullptr},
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
