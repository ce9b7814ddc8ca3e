// How a tensor appears in a signature: all that a trace can learn about it, and nothing else.
#pragma once

#include <string>

#include "astern/engine/tensor.h"
#include "cache/signature.h"

namespace astern::tracing {

/// Flags for `add_tensor`'s `notes`: facts about a tensor that matter in some places, and not in others.
inline constexpr int64_t kRequiresGrad = 1 << 0, kHasHistory = 1 << 1, kReleased = 1 << 2, kChangedSinceSaved = 1 << 3,
                         kDonated = 1 << 4;

/// Adds an entry with the tensor's dtype, device, sizes and strides, and the `notes`. The tensor may be undefined.
void add_tensor(cache::Signature& signature, const cache::Field& field, const Tensor& tensor, int64_t notes);

/// The `describe` of such an entry's field.
std::string describe_tensor(IntArrayRef values);

}  // namespace astern::tracing
