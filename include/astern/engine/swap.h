#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Exchanges two leaves' data, shape, dtype, device, `requires_grad` and `.grad`, as seen through every handle. Hooks
/// stay with their handle. No other thread may be using either.
///
/// Throws, changing nothing, if either is not a leaf, has a live view, or is saved for a backward that can still run.
/// A graph that merely leads to one is no obstacle, but is poisoned: running it throws.
void swap_tensors(const Tensor& a, const Tensor& b);

}  // namespace astern
#pragma GCC visibility pop
