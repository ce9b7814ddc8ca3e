// Sampling images at given places. Places run from -1 to 1 across an image, and list the width's coordinate first.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Samples `[batch, channels, height, width]` at `grid`, which is `[batch, new height, new width, 2]`; or the same with
/// a depth, and 3. `interpolation_mode` is 0 for linear, 1 for nearest or 2 for cubic, which takes no depth.
/// `padding_mode` is 0 for zeros, 1 for the border or 2 for a reflection. With `align_corners`, -1 and 1 are the
/// centres of the outermost pixels, and otherwise their edges.
Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode, int64_t padding_mode,
                    bool align_corners);

/// The grid for a result of shape `size`, moved by the affine maps `theta`: `[batch, 2, 3]` or `[batch, 3, 4]`.
Tensor affine_grid_generator(const Tensor& theta, IntArrayRef size, bool align_corners);

}  // namespace astern
#pragma GCC visibility pop
