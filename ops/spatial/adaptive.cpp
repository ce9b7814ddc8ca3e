#include "ops/spatial/adaptive.h"

#include <numeric>

#include "ops/common/promotion.h"

namespace astern::ops {

Tensor Adaptive::starts(Device device) const { return div(counting_along(count, 0, 1, device) * size, count, "trunc"); }

Taps Adaptive::taps(Dtype dtype, Device device) const {
  // A window starts at most this many `count`ths of an element late, which is when it touches the most.
  const int64_t latest = count - std::gcd(size, count);
  const int64_t longest = count == 0 ? 1 : (latest + size + count - 1) / count;
  const Tensor first = starts(device);
  const Tensor end = div(counting_along(count, 0, 1, device) * size + (size + count - 1), count, "trunc");
  const Tensor sources = first + counting_along(longest, 0, 2, device);
  const Tensor weights = (end - first).to(dtype).reciprocal().expand_as(sources);
  return {size, sources.clamp_max(size - 1), weights, sources < end};
}

Axes<Adaptive> adapt(std::string_view op, const Tensor& x, int64_t rank, IntArrayRef output_size) {
  check_images(op, x, rank);
  check_floating(op, x);
  const Dims counts = output_sizes(op, x, output_size, rank, 0);
  Axes<Adaptive> axes;
  for (int64_t d = 0; d < rank; ++d) axes.push_back({x.size(d - rank), counts[d]});
  return axes;
}

std::optional<Slidings> as_slidings(const Axes<Adaptive>& axes) {
  Slidings slidings;
  for (const auto [size, count] : axes) {
    if (count == 0 || size % count != 0) return std::nullopt;
    slidings.push_back({size, count, size / count, size / count});
  }
  return slidings;
}

}  // namespace astern::ops
