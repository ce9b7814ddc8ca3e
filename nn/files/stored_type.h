#pragma once

#include <cstdint>
#include <string_view>

#include "astern/core/dtype.h"

namespace astern::files {

/// One of safetensors' element types.
struct StoredType {
  std::string_view name;
  std::string_view storage_class;  // In a pickle. It is empty if there is none.
  int64_t bytes;
  /// The dtype that this type is loaded as. That dtype holds each stored value exactly.
  Dtype dtype;
  /// Turns `count` stored elements at the start of `data` into elements of `dtype`. It is null if no conversion is
  /// needed.
  void (*convert)(void* data, int64_t count);
};

/// The stored type with this name, or null if no dtype can hold its values.
const StoredType* find_stored_type(std::string_view name);
const StoredType* find_pickled_type(std::string_view storage_class);
const StoredType& stored_type_of(Dtype dtype);

}  // namespace astern::files
