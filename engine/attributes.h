// The names and types of a formula's attributes, with which the log says which of them has changed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <type_traits>

#include "engine/needs.h"

namespace astern::engine {

/// A string literal as a template argument.
template <size_t kSize>
struct Literal {
  constexpr Literal(const char (&given)[kSize]) { std::copy_n(given, kSize, text); }

  char text[kSize];
};

/// How an attribute lies in `Needs::attributes`.
enum class AttributeType : uint8_t { kNone, kFlag, kInteger, kReal, kDtype, kDevice, kAddress, kScalar, kList };

struct AttributeInfo {
  const char* name = "";
  AttributeType type = AttributeType::kInteger;
  /// For a list of records, one for each spatial dimension: what each word of a record is.
  ArrayRef<AttributeInfo> fields = {};
};

/// The type of a value that is added to a `Needs` as a `T`. It is `kNone` for a value that is no attribute.
template <class T>
constexpr AttributeType attribute_type() {
  using Given = NeedsReader::Given<T>;
  using enum AttributeType;
  if (std::is_same_v<Given, const Tensor&> || std::is_same_v<Given, Offset>) return kNone;
  if (std::is_same_v<Given, bool>) return kFlag;
  if (std::is_same_v<Given, Dtype>) return kDtype;
  if (std::is_same_v<Given, Device>) return kDevice;
  if (std::is_same_v<Given, Scalar>) return kScalar;
  if (std::is_same_v<Given, IntArrayRef>) return kList;
  return std::is_pointer_v<Given> ? kAddress : std::is_floating_point_v<Given> ? kReal : kInteger;
}

template <class T>
constexpr ArrayRef<AttributeInfo> fields_of() {
  if constexpr (requires { T::Record::kFields; }) {
    return T::Record::kFields;
  } else {
    return {};
  }
}

template <class... Added>
inline constexpr size_t kNumAttributes = ((attribute_type<Added>() != AttributeType::kNone) + ... + 0);

template <class... Added>
constexpr auto describe_attributes(const std::array<const char*, kNumAttributes<Added...>>& names) {
  std::array<AttributeInfo, kNumAttributes<Added...>> infos{};
  size_t next = 0;
  for (const AttributeInfo& info :
       {AttributeInfo{"", AttributeType::kNone}, AttributeInfo{"", attribute_type<Added>(), fields_of<Added>()}...}) {
    if (info.type == AttributeType::kNone) continue;
    infos.at(next) = {names.at(next), info.type, info.fields};
    ++next;
  }
  return infos;
}

/// The first difference between two lists of those attributes, such as "index was 0, now 1". Empty if there is none.
std::string describe_change(ArrayRef<AttributeInfo> attributes, IntArrayRef was, IntArrayRef now);

}  // namespace astern::engine
