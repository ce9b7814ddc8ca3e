// Arbitrary layouts over a tensor's storage, and their derivatives. These give a view a history after its base changes.
#pragma once

#include "engine/access.h"

namespace astern::engine {

/// The view of `source`'s storage with this layout, whose offset counts from `source`'s first element and may be
/// negative. It must lie within the storage and, in a trace, within the span of `source`.
Tensor restride(const Tensor& source, Layout layout);

/// Gives `base` the history "as before, but the region of `view` now came from `value`".
void record_write_through_view(const Tensor& base, const Tensor& view, const Tensor& value);

}  // namespace astern::engine
