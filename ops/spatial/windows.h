// Windows that slide over the spatial dimensions. Nothing here has a derivative: it is for the bodies of fused ops.
#pragma once

#include <vector>

#include "ops/spatial/spatial.h"

namespace astern::ops {

/// Tap `k` of window `i` is element `i * stride - padding + k * dilation`.
struct Sliding {
  int64_t size = 1;   // Of the dimension.
  int64_t count = 1;  // Of the windows.
  int64_t kernel = 1, stride = 1, padding = 0, dilation = 1;

  /// From a window's first tap to its last.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// How far the last window reaches past the end.
  int64_t overhang() const { return std::max<int64_t>((count - 1) * stride + span() - padding - size, 0); }
  /// Whether each window ends before the next begins.
  bool is_disjoint() const { return count == 1 || span() <= stride; }
};
using Slidings = Axes<Sliding>;

/// As the user gave them.
struct WindowOptions {
  IntArrayRef kernel, stride, padding, dilation;
  bool ceil_mode = false;
};

/// Throws, naming `op`, if an option is invalid or no window fits in the spatial `sizes`.
Slidings slide(std::string_view op, IntArrayRef sizes, const WindowOptions& options);
/// Throws, naming `op`, if the padded images or their windows are past the limits. `leading` are the other sizes.
void check_windows(std::string_view op, IntArrayRef leading, const Slidings& slidings);
/// `slide` with the rules of pooling, after checking `x`.
Slidings slide_pool(std::string_view op, const Tensor& x, int64_t rank, WindowOptions options);

/// One field of each.
Dims each(const Slidings& slidings, int64_t Sliding::* field);

/// `[..., sizes...]` as `[..., kernels..., counts...]`, with `fill` beyond the edges. It may be a view.
Tensor windows_of(const Tensor& x, const Slidings& slidings, const Scalar& fill);
/// The transpose of that: each element is the sum of the taps that lie on it.
Tensor add_windows(const Tensor& windows, const Slidings& slidings);

/// A view of each tap of all the windows, in row-major order, or nothing if there are too many to write a step for
/// each. Such steps fill their vectors with neighbouring windows; a reduction over a small window would leave them
/// mostly empty.
std::vector<Tensor> few_taps(const Tensor& windows, int64_t rank);
/// The dimensions along which the taps lie.
Dims tap_dims(const Tensor& windows, int64_t rank);

}  // namespace astern::ops
