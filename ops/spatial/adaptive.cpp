#include "ops/spatial/adaptive.h"

#include <numeric>

#include "ops/common/promotion.h"

namespace astern::ops {

Tensor AdaptiveWindows::starts(Device device) const {
  return div(counting_along(count, 0, 1, device) * size, count, "trunc");
}

Taps AdaptiveWindows::taps(Dtype dtype, Device device) const {
  // A window's exact start lies at most `latest / count` of the way into an element. A window that starts there touches
  // the most elements.
  const int64_t latest = count - std::gcd(size, count);
  const int64_t longest = count == 0 ? 1 : (latest + size + count - 1) / count;
  const Tensor first = starts(device);
  const Tensor end = div(counting_along(count, 0, 1, device) * size + (size + count - 1), count, "trunc");
  const Tensor sources = first + counting_along(longest, 0, 2, device);
  const Tensor weights = (end - first).to(dtype).reciprocal().expand_as(sources);
  return {size, sources.clamp_max(size - 1), weights, sources < end};
}

Axes<AdaptiveWindows> adapt(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size) {
  check_images(op, x, rank);
  check_floating(op, x);
  const Dims counts = output_sizes(op, x, output_size, rank, 0);
  Axes<AdaptiveWindows> axes;
  for (int64_t d = 0; d < rank; ++d) axes.push_back({x.size(d - rank), counts[d]});
  return axes;
}

std::optional<SlidingWindows> as_slidings(const Axes<AdaptiveWindows>& axes) {
  SlidingWindows slidings;
  for (const auto [size, count] : axes) {
    if (count == 0 || size % count != 0) return std::nullopt;
    slidings.push_back({size, count, size / count, size / count});
  }
  return slidings;
}

}  // namespace astern::ops
