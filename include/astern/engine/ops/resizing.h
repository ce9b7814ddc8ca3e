// Ops that change the spatial sizes of `[batch, channels, ...]`.
#pragma once

#include <string_view>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// `pad` is as for `constant_pad_nd`. `mode` is "constant", which alone takes a `value`, or "reflect", "replicate" or
/// "circular". Those pad 1 to 3 dimensions, before which there must be one or two more.
Tensor pad(const Tensor& x, IntArrayRef pad, std::string_view mode = "constant", optional<double> value = nullopt);
Tensor reflection_pad1d(const Tensor& x, IntArrayRef padding);
Tensor reflection_pad2d(const Tensor& x, IntArrayRef padding);
Tensor reflection_pad3d(const Tensor& x, IntArrayRef padding);
Tensor replication_pad1d(const Tensor& x, IntArrayRef padding);
Tensor replication_pad2d(const Tensor& x, IntArrayRef padding);
Tensor replication_pad3d(const Tensor& x, IntArrayRef padding);

// Interpolation. A scale, if there is one, spaces the samples in place of the ratio of the sizes.

/// The element in which each new one starts, or for the exact forms, has its centre.
Tensor upsample_nearest1d(const Tensor& x, IntArrayRef output_size, optional<double> scales = nullopt);
Tensor upsample_nearest2d(const Tensor& x, IntArrayRef output_size, optional<double> scales_h = nullopt,
                          optional<double> scales_w = nullopt);
Tensor upsample_nearest3d(const Tensor& x, IntArrayRef output_size, optional<double> scales_d = nullopt,
                          optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);
Tensor _upsample_nearest_exact1d(const Tensor& x, IntArrayRef output_size, optional<double> scales = nullopt);
Tensor _upsample_nearest_exact2d(const Tensor& x, IntArrayRef output_size, optional<double> scales_h = nullopt,
                                 optional<double> scales_w = nullopt);
Tensor _upsample_nearest_exact3d(const Tensor& x, IntArrayRef output_size, optional<double> scales_d = nullopt,
                                 optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);

/// `align_corners` lines up the centres of the outermost elements, rather than their edges.
Tensor upsample_linear1d(const Tensor& x, IntArrayRef output_size, bool align_corners,
                         optional<double> scales = nullopt);
Tensor upsample_bilinear2d(const Tensor& x, IntArrayRef output_size, bool align_corners,
                           optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);
Tensor upsample_trilinear3d(const Tensor& x, IntArrayRef output_size, bool align_corners,
                            optional<double> scales_d = nullopt, optional<double> scales_h = nullopt,
                            optional<double> scales_w = nullopt);
Tensor upsample_bicubic2d(const Tensor& x, IntArrayRef output_size, bool align_corners,
                          optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);

/// These widen the filter when they shrink, so that every element counts.
Tensor _upsample_bilinear2d_aa(const Tensor& x, IntArrayRef output_size, bool align_corners,
                               optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);
Tensor _upsample_bicubic2d_aa(const Tensor& x, IntArrayRef output_size, bool align_corners,
                              optional<double> scales_h = nullopt, optional<double> scales_w = nullopt);

/// `[..., c * r * r, h, w]` to `[..., c, h * r, w * r]`, and back.
Tensor pixel_shuffle(const Tensor& x, int64_t upscale_factor);
Tensor pixel_unshuffle(const Tensor& x, int64_t downscale_factor);

}  // namespace astern
#pragma GCC visibility pop
