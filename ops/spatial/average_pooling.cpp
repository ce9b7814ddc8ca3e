#include "astern/engine/ops/pooling.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/spatial/adaptive.h"

namespace astern {

using namespace ops;

namespace {

// A window's divisor is the product of a factor for each dimension.
struct AveragedAxis {
  static constexpr engine::AttributeInfo kFields[]{{"size"},    {"count"},    {"kernel_size"},     {"stride"},
                                                   {"padding"}, {"dilation"}, {"counted padding"}, {"divisor"}};
  static constexpr int64_t kCountInside = 0;

  SlidingWindow sliding;
  int64_t counted_padding = 0;    // How far beyond each edge taps still count.
  int64_t factor = kCountInside;  // The factor that all windows share, or `kCountInside` if each counts its own taps.
};
using AveragedAxes = Axes<AveragedAxis>;

SlidingWindows slidings_of(const AveragedAxes& axes) {
  SlidingWindows slidings;
  for (const AveragedAxis& axis : axes) slidings.push_back(axis.sliding);
  return slidings;
}

Tensor divided(const Tensor& sums, const AveragedAxes& axes) {
  int64_t constant = 1;
  Tensor counts;
  for (int64_t d = 0; d < std::ssize(axes); ++d) {
    const auto& [sliding, margin, factor] = axes[d];
    if (factor != AveragedAxis::kCountInside) {
      constant *= factor;
      continue;
    }
    const Tensor start =
        counting_along(sliding.count, d, std::ssize(axes), sums.device()) * sliding.stride - sliding.padding;
    const Tensor inside = (start + sliding.kernel).clamp_max(sliding.size + margin) - start.clamp_min(-margin);
    counts = counts.defined() ? counts * inside : inside;
  }
  const Tensor divisor = counts.defined() ? (counts * constant).to(sums.dtype()) : number(constant);
  return sums.is_floating_point() ? sums / divisor : div(sums, divisor, "trunc");
}

Tensor means(const Tensor& x, const AveragedAxes& axes) {
  const int64_t rank = std::ssize(axes);
  const Tensor windows = windows_of(x, slidings_of(axes), 0);
  Tensor sums = number(0);
  const std::vector<Tensor> taps = few_taps(windows, rank);
  for (const Tensor& tap : taps) sums = sums + tap;
  return laid_out_like(divided(taps.empty() ? windows.sum(tap_dims(windows, rank)) : sums, axes), x, rank);
}

Tensor shares(const Tensor& grad, const AveragedAxes& axes) {
  const int64_t rank = std::ssize(axes);
  const SlidingWindows slidings = slidings_of(axes);
  Dims sizes = with_spatial_sizes(grad, per_axis(slidings, &SlidingWindow::kernel));
  sizes.append(spatial_sizes(grad, rank));
  Tensor share = divided(grad, axes);
  for (int64_t d = 0; d < rank; ++d) share = share.unsqueeze(-rank - 1);
  return laid_out_like(add_windows(share.expand(sizes), slidings), grad, rank);
}

Tensor average(const char* name, const Tensor& x, const SlidingWindows& slidings, bool count_include_pad = true,
               optional<int64_t> divisor = nullopt) {
  AveragedAxes axes;
  for (const SlidingWindow& sliding : slidings) {
    AveragedAxis axis{sliding, count_include_pad ? sliding.padding : 0};
    if (std::max(sliding.padding, sliding.overhang()) <= axis.counted_padding) axis.factor = sliding.kernel;
    if (divisor) axis.factor = axes.empty() ? *divisor : 1;
    axes.push_back(axis);
  }
  return linear_map<means, shares>(name, x, axes);
}

// As in LibTorch, a signal is pooled as an image of one row.

Tensor avg_pool(std::string_view op, const Tensor& x, int64_t rank, const WindowOptions& options,
                bool count_include_pad, optional<int64_t> divisor) {
  SlidingWindows slidings = slide_pool(op, x, rank, options);
  if (x.dtype() != kInt64) check_floating(op, x);
  if (divisor == 0) fail("{}: divisor_override must not be 0", op);
  const char* name = rank == 3 ? "AvgPool3DBackward0" : "AvgPool2DBackward0";
  if (rank > 1) return average(name, x, slidings, count_include_pad, divisor);
  slidings.insert_at(0, {});
  return average(name, x.unsqueeze(-2), slidings, count_include_pad).squeeze(-2);
}

Tensor adaptive_avg_pool(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size) {
  const Axes<AdaptiveWindows> axes = adapt(op, x, rank, output_size);
  if (rank == 1) return adaptive_avg_pool(op, x.unsqueeze(-2), 2, {1, axes[0].count}).squeeze(-2);
  if (std::ranges::count(axes, 1, &AdaptiveWindows::count) == rank) {
    return rank == 2 ? x.mean({-2, -1}, true) : x.mean({-3, -2, -1}, true);
  }
  const char* name = rank == 3 ? "AdaptiveAvgPool3DBackward0" : "AdaptiveAvgPool2DBackward0";
  const std::optional<SlidingWindows> slidings = as_slidings(axes);
  return slidings ? average(name, x, *slidings) : resample(name, x, axes);
}

}  // namespace

Tensor avg_pool1d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad) {
  return avg_pool("avg_pool1d", x, 1, {kernel_size, stride, padding, 1, ceil_mode}, count_include_pad, nullopt);
}

Tensor avg_pool2d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, optional<int64_t> divisor_override) {
  return avg_pool("avg_pool2d", x, 2, {kernel_size, stride, padding, 1, ceil_mode}, count_include_pad,
                  divisor_override);
}

Tensor avg_pool3d(const Tensor& x, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, optional<int64_t> divisor_override) {
  if (const Caster cast{"avg_pool3d", x})
    return avg_pool3d(cast(x), kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override);
  return avg_pool("avg_pool3d", x, 3, {kernel_size, stride, padding, 1, ceil_mode}, count_include_pad,
                  divisor_override);
}

Tensor adaptive_avg_pool1d(const Tensor& x, IntArrayRef output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", x, 1, output_size);
}

Tensor adaptive_avg_pool2d(const Tensor& x, IntArrayRef output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", x, 2, output_size);
}

Tensor adaptive_avg_pool3d(const Tensor& x, IntArrayRef output_size) {
  if (const Caster cast{"adaptive_avg_pool3d", x}) return adaptive_avg_pool3d(cast(x), output_size);
  return adaptive_avg_pool("adaptive_avg_pool3d", x, 3, output_size);
}

}  // namespace astern
