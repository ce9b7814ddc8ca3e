#pragma once

#include "core/array.h"

namespace astern::engine {

/// A 0-dim int64 array on the same device, which depends on every bit of each element and on where that element stands.
/// It does not depend on the strides. The array is real, and this thread is not recording.
Array checksum_of(const Array& array);

}  // namespace astern::engine
