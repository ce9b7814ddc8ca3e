#include "ops/spatial/resampling.h"

#include <numeric>
#include <ranges>
#include <utility>

#include "dispatch/prim.h"
#include "ops/common/shapes.h"

namespace astern::ops {
namespace {

// A table, as it broadcasts to a tensor that has `trailing` dimensions after the taps and the new size.
Tensor before_trailing(Tensor table, int64_t trailing) {
  while (trailing-- > 0) table = table.unsqueeze(-1);
  return table;
}

Tensor masked(const Tensor& terms, const Taps& taps, int64_t trailing, const Scalar& fill) {
  return taps.is_used.defined() ? where(before_trailing(taps.is_used, trailing), terms, fill) : terms;
}

// The last dimension is the only one whose elements are gathered one by one. So it is resampled while the others are at
// their smallest: first if they grow, and last if they shrink. Gives the dimensions in the order of the forward map.
Dims order_of_work(const std::vector<Taps>& taps) {
  Dims dims(taps.size());
  std::iota(dims.begin(), dims.end(), 0);
  const bool shrinks = taps[0].sources.defined() && taps[0].sources.size(1) < taps[0].size;
  if (!shrinks) std::ranges::reverse(dims);
  return dims;
}

bool only_copies(const std::vector<Taps>& taps) {
  return std::ranges::none_of(taps, [](const Taps& along) { return along.weights.defined(); });
}

// Where each new pixel of `images` comes from, for taps that only copy: the arguments of a gather or a scatter.
struct PixelSources {
  PixelSources(const Tensor& images, const std::vector<Taps>& taps, int64_t trailing)
      : origin(array_of(images).layout()) {
    for (int64_t d = std::ssize(taps) - 1; d >= 0; --d, ++trailing) {
      if (!taps[d].sources.defined()) continue;
      const int64_t dim = images.dim() - 1 - trailing;
      offsets = offsets + before_trailing(taps[d].sources[0], trailing) * std::exchange(origin.strides[dim], 0);
      origin.sizes[dim] = taps[d].sources.size(1);
    }
  }

  Layout origin;
  Tensor offsets = number(0);
};

}  // namespace

Tensor gather_taps(const Tensor& x, int64_t dim, const Taps& taps, const Scalar& fill) {
  const Tensor picked = x.index_select(dim, taps.sources.flatten()).unflatten(dim, taps.sources.sizes());
  return masked(picked, taps, x.dim() - 1 - dim, fill);
}

Tensor apply_taps(const Tensor& x, const std::vector<Taps>& taps) {
  const int64_t rank = std::ssize(taps);
  const ImageOrder order(x, rank);
  Tensor result = order.enter(x);
  if (only_copies(taps)) {
    const PixelSources sources(result, taps, order.trailing);
    result = wrap(prim::gather(array_of(result), sources.origin, array_of(sources.offsets)));
    return laid_out_like(order.leave(result), x, rank);
  }
  result = result.contiguous();
  for (const int64_t d : order_of_work(taps)) {
    const Taps& along = taps[d];
    const int64_t trailing = rank - 1 - d + order.trailing;
    if (!along.sources.defined()) continue;
    const int64_t dim = x.dim() - 1 - trailing;
    result = (gather_taps(result, dim, along, 0) * before_trailing(along.weights, trailing)).sum(dim);
  }
  return laid_out_like(order.leave(result), x, rank);
}

Tensor apply_transposed_taps(const Tensor& x, const std::vector<Taps>& taps) {
  const int64_t rank = std::ssize(taps);
  const ImageOrder order(x, rank);
  Tensor result = order.enter(x);
  // Whole pixels are added at once. Single elements are not, so it pays to add whole rows first.
  if (only_copies(taps) && order.trailing > 0) {
    Dims sizes = result.sizes();
    for (int64_t d = 0; d < rank; ++d) sizes[1 + d] = taps[d].sources.defined() ? taps[d].size : sizes[1 + d];
    const Tensor sums = zeros(sizes, x.options());
    const PixelSources sources(sums, taps, order.trailing);
    prim::scatter_into(array_of(sums), sources.origin, array_of(sources.offsets), array_of(result), prim::Scatter::kAdd,
                       /*is_separable=*/true);
    return laid_out_like(order.leave(sums), x, rank);
  }
  const Dims dims = order_of_work(taps);
  for (const int64_t d : std::views::reverse(dims)) {
    const Taps& along = taps[d];
    const int64_t trailing = rank - 1 - d + order.trailing;
    if (!along.sources.defined()) continue;
    const int64_t dim = x.dim() - 1 - trailing;
    Dims sizes = result.sizes();
    sizes[dim] = along.size;
    Tensor terms = result.unsqueeze(dim);
    if (along.weights.defined()) terms = masked(terms * before_trailing(along.weights, trailing), along, trailing, 0);
    result = zeros(sizes, x.options()).index_add_(dim, along.sources.flatten(), terms.flatten(dim, dim + 1));
  }
  return laid_out_like(order.leave(result), x, rank);
}

}  // namespace astern::ops
