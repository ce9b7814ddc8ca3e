#include "ops/spatial/resampling.h"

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

// Channels that are last in memory become the last dimension while the images are resampled, so that whole pixels move.
struct ImageOrder {
  ImageOrder(const Tensor& x, int64_t rank)
      : trailing(rank == 2 && format_of(array_of(x).layout()) == MemoryFormat::ChannelsLast ? 1 : 0) {}

  Tensor enter(const Tensor& x) const { return trailing == 0 ? x : x.permute({0, 2, 3, 1}); }
  Tensor leave(const Tensor& x) const { return trailing == 0 ? x : x.permute({0, 3, 1, 2}); }

  int64_t trailing;  // How many dimensions follow the spatial ones.
};

}  // namespace

Tensor gather_taps(const Tensor& x, int64_t dim, const Taps& taps, const Scalar& fill) {
  const Tensor picked = x.index_select(dim, taps.sources.flatten()).unflatten(dim, taps.sources.sizes());
  return masked(picked, taps, x.dim() - 1 - dim, fill);
}

// The last dimension is the only one whose elements are gathered one by one. So it is resampled first, while the others
// still have their old sizes, which are usually the smaller.

Tensor apply_taps(const Tensor& x, const std::vector<Taps>& taps) {
  const int64_t rank = std::ssize(taps);
  const ImageOrder order(x, rank);
  Tensor result = order.enter(x);
  for (int64_t d = rank - 1; d >= 0; --d) {
    const Taps& along = taps[d];
    const int64_t trailing = rank - 1 - d + order.trailing;
    if (!along.sources.defined()) continue;
    const int64_t dim = x.dim() - 1 - trailing;
    const Tensor picked = gather_taps(result, dim, along, 0);
    result =
        along.weights.defined() ? (picked * before_trailing(along.weights, trailing)).sum(dim) : picked.squeeze(dim);
  }
  return laid_out_like(order.leave(result), x, rank);
}

Tensor apply_transposed_taps(const Tensor& x, const std::vector<Taps>& taps) {
  const int64_t rank = std::ssize(taps);
  const ImageOrder order(x, rank);
  Tensor result = order.enter(x);
  for (int64_t d = 0; d < rank; ++d) {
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
