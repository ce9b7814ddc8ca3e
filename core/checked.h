// Counts that come from a caller, checked before they size a list or a loop on the host.
#pragma once

#include <cstdint>
#include <new>
#include <string_view>
#include <vector>

#include "core/check.h"
#include "core/limits.h"

namespace astern {

/// The most elements that a reduction, a product or a sort may read. Only an expanded tensor can have more. The result
/// of such an op is small, so without this limit it would run for days rather than fail for lack of memory.
inline constexpr int64_t kMostRead = kMostBytes;

/// Throws, naming `op`, if there would be more than `most` of these `things`.
inline void check_count(std::string_view op, int64_t count, std::string_view things, int64_t most) {
  if (count > most) fail("{}: {} {} are too many; the limit is {}", op, count, things, most);
}

/// Returns a vector of `count` zeros. If memory cannot hold them, throws an `Error` that names `op`, as making a tensor
/// would.
template <class T>
std::vector<T> host_list(std::string_view op, size_t count) {
  constexpr size_t kMostInList = size_t{1} << 40;  // Bytes.
  try {
    if (count <= kMostInList / sizeof(T)) return std::vector<T>(count);
  } catch (const std::bad_alloc&) {  // Reported below.
  }
  fail("{}: out of memory: cannot make a list of {} numbers", op, count);
}

}  // namespace astern
