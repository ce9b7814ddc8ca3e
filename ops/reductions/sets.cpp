// Ops that treat elements or slices as members of a set.
#include <cmath>

#include "astern/engine/ops/counting.h"
#include "core/check.h"
#include "ops/common/prelude.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"

namespace astern {

using namespace ops;

Tensor isin(const Tensor& elements, const Tensor& members, bool /*assume_unique*/, bool invert) {
  const Dtype dtype = promoted("isin", {&elements, &members});
  if (members.numel() == 0) return full_like(elements, invert, kBool);
  const Tensor wanted = elements.detach().to(dtype), given = members.detach().to(dtype).flatten();
  const Tensor sorted = std::get<0>(given.sort());
  // NaN equals nothing, but would mislead the search.
  const Tensor found =
      sorted.take(searchsorted(sorted.nan_to_num(INFINITY, INFINITY, -INFINITY), wanted).clamp_max(sorted.numel() - 1));
  return invert ? found != wanted : found == wanted;
}

std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor& x, int64_t dim, bool /*sorted*/, bool /*return_inverse*/,
                                              bool /*return_counts*/) {
  dim = existing_dim(dim, array_of(x, "unique_dim").sizes(), "unique_dim");
  const int64_t count = x.size(dim);
  if (count == 0) return {x.detach().clone(), x.new_empty({0}, kInt64), x.new_empty({0}, kInt64)};
  if (x.numel() == 0) fail("unique_dim: the slices of shape {} along dimension {} are empty", x.sizes(), dim);
  const Tensor rows = x.detach().movedim(dim, 0).reshape({count, -1});
  // Each round replaces two neighbouring columns by the rank of their pair, so the rows get their ranks in few rounds.
  const auto ranked = [](const Tensor& keys) {
    const auto [sorted, order] = keys.sort(0);
    const Tensor steps = constant_pad_nd(sorted.slice(0, 1) != sorted.slice(0, 0, -1), {0, 0, 1, 0});
    return empty_like(order).scatter_(0, order, steps.cumsum(0));
  };
  Tensor ranks = ranked(rows);
  while (ranks.size(1) > 1) {
    const Tensor pairs = constant_pad_nd(ranks, {0, ranks.size(1) % 2}).unflatten(1, {-1, 2});
    ranks = ranked(pairs.select(2, 0) * count + pairs.select(2, 1));
  }
  const Tensor inverse = ranks.flatten(), counts = bincount(inverse);
  return {x.detach().index_select(dim, empty_like(counts).scatter_(0, inverse, arange(count, x.device()))), inverse,
          counts};
}

}  // namespace astern
