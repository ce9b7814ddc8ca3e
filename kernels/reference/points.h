// Going through the points of some loops, and reaching elements with a check of their bounds.
#pragma once

#include "core/check.h"
#include "kernels/backend.h"

namespace astern::kernels::reference {

template <class T>
T& element(const Buffer& buffer, int64_t offset) {
  ASTERN_ASSERT(offset >= 0 && offset < buffer.size);
  return static_cast<T*>(buffer.data)[offset];
}

/// Takes `index` through the points of some of the loops, in row-major order, and back to zero.
template <class Visit>
void for_each_point(IntArrayRef extents, DimSet loops, Dims& index, const Visit& visit) {
  const auto advance = [&] {
    for (size_t loop = extents.size(); loop-- > 0;) {
      if (!contains(loops, loop)) continue;
      if (++index[loop] < extents[loop]) return true;
      index[loop] = 0;
    }
    return false;
  };
  for (bool more = has_points(extents, loops); more; more = advance()) visit();
}

inline int64_t offset_of(IntArrayRef index, IntArrayRef strides) {
  int64_t offset = 0;
  for (size_t loop = 0; loop < index.size(); ++loop) offset += index[loop] * strides[loop];
  return offset;
}

}  // namespace astern::kernels::reference
