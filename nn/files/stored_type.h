#pragma once

#include <cstdint>
#include <string_view>

#include "astern/core/dtype.h"

namespace astern::files {

/// One of safetensors' element types.
struct StoredType {
  std::string_view name;
  int64_t bytes;
  /// What it loads as, which holds each of its values exactly.
  Dtype dtype;
  /// Turns `count` stored elements at the start of `data` into elements of `dtype`. Null if they are the same.
  void (*convert)(void* data, int64_t count);
};

/// Null if no dtype can hold it.
const StoredType* find_stored_type(std::string_view name);
const StoredType& stored_type_of(Dtype dtype);

}  // namespace astern::files
