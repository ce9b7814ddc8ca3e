// Old element `i` covers the coordinates from `i` to `i + 1`. As in LibTorch, coordinates are computed in the tensor's
// own precision, but in float32 for the nearest element.
#include <cmath>

#include "astern/engine/ops/resizing.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/spatial/resampling.h"

namespace astern {

using namespace ops;

namespace {

enum class Method : int64_t { kNearest, kNearestExact, kLinear, kCubic, kSmoothLinear, kSmoothCubic };

Tensor triangle(const Tensor& distance) { return (1 - distance.abs()).clamp_min(0); }

// Keys' cubic, whose slope at distance 1 is `slope`.
Tensor cubic(const Tensor& distance, double slope) {
  const Tensor t = distance.abs();
  const Tensor near = ((slope + 2) * t - (slope + 3)) * t * t + 1;
  const Tensor far = slope * (t - 1) * (t - 2) * (t - 2);
  return where(t < 1, near, where(t < 2, far, 0));
}

struct Interpolation {
  static constexpr engine::AttributeInfo kFields[]{{"mode"},
                                                   {"align_corners", engine::AttributeType::kFlag},
                                                   {"size"},
                                                   {"output_size"},
                                                   {"step", engine::AttributeType::kReal}};

  Method method;
  int64_t aligns_corners;
  int64_t size, new_size;
  double step;  // The distance between the coordinates of neighbouring new elements.

  Taps taps(Dtype dtype, Device device) const {
    switch (method) {
      case Method::kNearest: return nearest(0, device);
      case Method::kNearestExact: return nearest(0.5, device);
      case Method::kLinear: return size == new_size ? Taps() : linear(dtype, device);
      case Method::kCubic: return plain_cubic(dtype, device);
      default: return size == new_size ? Taps() : smooth(dtype, device);
    }
  }

  // The coordinate of the point that lies `fraction` of the way through each new element.
  Tensor coordinates(double fraction, Dtype dtype, Device device) const {
    return (counting_along(new_size, 1, 2, device).to(dtype) + fraction) * step;
  }
  // Each new element's centre, on a scale where old element `i` has its centre at `i`.
  Tensor centres(Dtype dtype, Device device) const {
    return aligns_corners ? coordinates(0, dtype, device) : coordinates(0.5, dtype, device) - 0.5;
  }
  Tensor clamped(const Tensor& positions) const { return positions.to(kInt64).clamp(0, size - 1); }

  Taps nearest(double fraction, Device device) const {
    return {size, clamped(coordinates(fraction, kFloat32, device).clamp_max(size))};
  }

  Taps linear(Dtype dtype, Device device) const {
    const Tensor centre = centres(dtype, device).clamp(0, size - 1);
    const Tensor sources = centre.floor() + counting_along(2, 0, 2, device);
    return {size, clamped(sources), triangle(sources - centre)};
  }

  Taps plain_cubic(Dtype dtype, Device device) const {
    const Tensor centre = centres(dtype, device).clamp_max(size + 1);
    const Tensor sources = centre.floor() + (counting_along(4, 0, 2, device) - 1);
    return {size, clamped(sources), cubic(sources - centre, -0.75)};
  }

  // The filter is stretched by the factor of shrinking, cut off at the edges, and normalised.
  Taps smooth(Dtype dtype, Device device) const {
    const double stretch = std::max(step, 1.0);
    const double radius = (method == Method::kSmoothLinear ? 1 : 2) * stretch;
    const auto count = static_cast<int64_t>(std::min<double>(2 * std::ceil(radius) + 1, static_cast<double>(size)));
    const Tensor centre = coordinates(0.5, dtype, device);
    const Tensor sources = (centre - radius + 0.5).floor().clamp_min(0) + counting_along(count, 0, 2, device);
    const Tensor is_used = sources < (centre + radius + 0.5).floor().clamp_max(size);
    const Tensor distance = (sources + 0.5 - centre) / stretch;
    const Tensor weights =
        where(is_used, method == Method::kSmoothLinear ? triangle(distance) : cubic(distance, -0.5), 0);
    const Tensor total = weights.sum(0, true);
    return {size, clamped(sources), weights / where(total == 0, 1, total), is_used};
  }
};

Tensor interpolate(const char* name, std::string_view op, Method method, const Tensor& x, IntArrayRef output_size,
                   bool align_corners, ArrayRef<optional<double>> scales) {
  const int64_t rank = std::ssize(scales);
  if (array_of(x, op).dim() != rank + 2) {
    fail("{}: expected a batch, channels and {} more dimensions, but got shape {}", op, rank, x.sizes());
  }
  check_images(op, x, rank);
  if (method >= Method::kLinear) check_floating(op, x);
  const Dims new_sizes = output_sizes(op, x, output_size, rank, 1);
  Axes<Interpolation> axes;
  for (int64_t d = 0; d < rank; ++d) {
    const auto from = static_cast<double>(x.size(2 + d)), to = static_cast<double>(new_sizes[d]);
    double step = scales[d] > 0.0 ? std::min<double>(1 / *scales[d], kMostSpatialSize) : from / to;
    if (align_corners) step = to > 1 ? (from - 1) / (to - 1) : 0;
    // LibTorch's kernels differ on whether a scale counts if it merely keeps or doubles the size. Its kernel for images
    // ignores such a scale.
    if (method == Method::kNearest && rank == 2 && (to == from || to == 2 * from)) step = from / to;
    axes.push_back({method, align_corners, x.size(2 + d), new_sizes[d], step});
  }
  const Caster cast{"upsample", x};
  return resample(name, cast ? cast(x) : x, axes);
}

}  // namespace

Tensor upsample_nearest1d(const Tensor& x, IntArrayRef output_size, optional<double> scales) {
  return interpolate("UpsampleNearest1DBackward0", "upsample_nearest1d", Method::kNearest, x, output_size, false,
                     {scales});
}

Tensor upsample_nearest2d(const Tensor& x, IntArrayRef output_size, optional<double> scales_h,
                          optional<double> scales_w) {
  return interpolate("UpsampleNearest2DBackward0", "upsample_nearest2d", Method::kNearest, x, output_size, false,
                     {scales_h, scales_w});
}

Tensor upsample_nearest3d(const Tensor& x, IntArrayRef output_size, optional<double> scales_d,
                          optional<double> scales_h, optional<double> scales_w) {
  return interpolate("UpsampleNearest3DBackward0", "upsample_nearest3d", Method::kNearest, x, output_size, false,
                     {scales_d, scales_h, scales_w});
}

Tensor _upsample_nearest_exact1d(const Tensor& x, IntArrayRef output_size, optional<double> scales) {
  return interpolate("UpsampleNearestExact1DBackward0", "_upsample_nearest_exact1d", Method::kNearestExact, x,
                     output_size, false, {scales});
}

Tensor _upsample_nearest_exact2d(const Tensor& x, IntArrayRef output_size, optional<double> scales_h,
                                 optional<double> scales_w) {
  return interpolate("UpsampleNearestExact2DBackward0", "_upsample_nearest_exact2d", Method::kNearestExact, x,
                     output_size, false, {scales_h, scales_w});
}

Tensor _upsample_nearest_exact3d(const Tensor& x, IntArrayRef output_size, optional<double> scales_d,
                                 optional<double> scales_h, optional<double> scales_w) {
  return interpolate("UpsampleNearestExact3DBackward0", "_upsample_nearest_exact3d", Method::kNearestExact, x,
                     output_size, false, {scales_d, scales_h, scales_w});
}

Tensor upsample_linear1d(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales) {
  return interpolate("UpsampleLinear1DBackward0", "upsample_linear1d", Method::kLinear, x, output_size, align_corners,
                     {scales});
}

Tensor upsample_bilinear2d(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales_h,
                           optional<double> scales_w) {
  return interpolate("UpsampleBilinear2DBackward0", "upsample_bilinear2d", Method::kLinear, x, output_size,
                     align_corners, {scales_h, scales_w});
}

Tensor upsample_trilinear3d(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales_d,
                            optional<double> scales_h, optional<double> scales_w) {
  return interpolate("UpsampleTrilinear3DBackward0", "upsample_trilinear3d", Method::kLinear, x, output_size,
                     align_corners, {scales_d, scales_h, scales_w});
}

Tensor upsample_bicubic2d(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales_h,
                          optional<double> scales_w) {
  return interpolate("UpsampleBicubic2DBackward0", "upsample_bicubic2d", Method::kCubic, x, output_size, align_corners,
                     {scales_h, scales_w});
}

Tensor _upsample_bilinear2d_aa(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales_h,
                               optional<double> scales_w) {
  return interpolate("UpsampleBilinear2DAaBackward0", "_upsample_bilinear2d_aa", Method::kSmoothLinear, x, output_size,
                     align_corners, {scales_h, scales_w});
}

Tensor _upsample_bicubic2d_aa(const Tensor& x, IntArrayRef output_size, bool align_corners, optional<double> scales_h,
                              optional<double> scales_w) {
  return interpolate("UpsampleBicubic2DAaBackward0", "_upsample_bicubic2d_aa", Method::kSmoothCubic, x, output_size,
                     align_corners, {scales_h, scales_w});
}

}  // namespace astern
