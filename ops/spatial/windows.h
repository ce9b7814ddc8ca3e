// Windows that slide over the spatial dimensions. A tap is one position within a window. Nothing here has a derivative,
// since it is meant for the bodies of fused ops.
#pragma once

#include <vector>

#include "ops/spatial/spatial.h"

namespace astern::ops {

/// Tap `k` of window `i` is element `i * stride - padding + k * dilation`.
struct SlidingWindow {
  static constexpr engine::AttributeInfo kFields[]{{"size"},   {"count"},   {"kernel_size"},
                                                   {"stride"}, {"padding"}, {"dilation"}};

  int64_t size = 1;   // The size of the dimension.
  int64_t count = 1;  // The number of windows.
  int64_t kernel = 1, stride = 1, padding = 0, dilation = 1;

  /// The number of elements from a window's first tap to its last, inclusive.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// How far the last window reaches past the end.
  int64_t overhang() const { return std::max<int64_t>((count - 1) * stride + span() - padding - size, 0); }
  /// Whether each window ends before the next begins.
  bool is_disjoint() const { return count == 1 || span() <= stride; }
};
using SlidingWindows = Axes<SlidingWindow>;

/// The options of a window, unchecked, as the user gave them.
struct WindowOptions {
  IntArrayRef kernel, stride, padding, dilation;
  bool ceil_mode = false;
};

/// Returns the windows for each spatial dimension. Throws, naming `op`, if an option is invalid or no window fits in
/// the spatial `sizes`.
SlidingWindows slide(std::string_view op, IntArrayRef sizes, const WindowOptions& options);
/// Throws, naming `op`, if the padded images or their windows are past the limits. `leading` holds the sizes of the
/// dimensions before the spatial ones.
void check_windows(std::string_view op, IntArrayRef leading, const SlidingWindows& slidings);
/// `slide` with the rules of pooling, after checking `x`.
SlidingWindows slide_pool(std::string_view op, const Tensor& x, int64_t rank, WindowOptions options);

/// The value of `field` for each spatial dimension.
Dims per_axis(const SlidingWindows& slidings, int64_t SlidingWindow::* field);

/// Arranges `x`, of shape `[..., sizes...]`, as windows of shape `[..., kernels..., counts...]`, with `fill` beyond the
/// edges. The result may be a view.
Tensor windows_of(const Tensor& x, const SlidingWindows& slidings, const Scalar& fill);
/// The transpose of `windows_of`: each element is the sum of the taps that lie on it.
Tensor add_windows(const Tensor& windows, const SlidingWindows& slidings);

/// For each tap, in row-major order, a view of that tap in all the windows. The list is empty if there are too many
/// taps to unroll. Unrolled code vectorises across neighbouring windows, whereas a reduction over a small window would
/// leave most vector lanes empty.
std::vector<Tensor> few_taps(const Tensor& windows, int64_t rank);
/// The dimensions along which the taps lie.
Dims tap_dims(const Tensor& windows, int64_t rank);

}  // namespace astern::ops
