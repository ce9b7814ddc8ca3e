// Sums of outer products, and matrices that are made of others.
#include "astern/engine/ops/linalg.h"
#include "core/check.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"

namespace astern {

using namespace ops;

Tensor cov(const Tensor& x, int64_t correction, const optional<Tensor>& fweights, const optional<Tensor>& aweights) {
  if (array_of(x, "cov").dim() > 2 || x.dtype() == kBool)
    fail("cov: expected a vector or a matrix of numbers, but got {} of shape {}", x.dtype(), x.sizes());
  const Tensor rows = (x.dim() == 2 ? x : x.reshape({1, -1})).to(promoted_to_floating("cov", {&x}));
  const auto weights_of = [&](const optional<Tensor>& given) {
    if (!given || !given->defined()) return rows.new_ones({rows.size(1)});
    if (given->sizes() != IntArrayRef(rows.size(1)))
      fail("cov: expected a weight for each of {} observations, but got shape {}", rows.size(1), given->sizes());
    return given->to(rows.dtype());
  };
  const Tensor reliabilities = weights_of(aweights), weights = weights_of(fweights) * reliabilities,
               total = weights.sum();
  const Tensor deviations = rows - (rows * weights).sum(1, true) / total;
  const Tensor count = (total - correction * (weights * reliabilities).sum() / total).clamp_min(0);
  return (mm(deviations, (deviations * weights).t()) / count).squeeze();
}

Tensor corrcoef(const Tensor& x) {
  const Tensor covariance = cov(x);
  if (covariance.dim() == 0) return covariance / covariance;
  const Tensor deviations = covariance.diagonal().sqrt();
  return (covariance / deviations.unsqueeze(1) / deviations).clamp(-1, 1);
}

Tensor addr(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  if (const Caster cast{"addr", x}) return addr(cast(x), cast(a), cast(b), beta, alpha);
  if (array_of(a, "addr").dim() != 1 || array_of(b, "addr").dim() != 1)
    fail("addr: expected two vectors, but got shapes {} and {}", a.sizes(), b.sizes());
  return addmm(x, a.unsqueeze(1), b.unsqueeze(0), beta, alpha);
}

Tensor addbmm(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) {
  if (const Caster cast{"addbmm", x}) return addbmm(cast(x), cast(a), cast(b), beta, alpha);
  if (array_of(a, "addbmm").dim() != 3 || array_of(b, "addbmm").dim() != 3 || a.size(0) != b.size(0) ||
      a.size(2) != b.size(1))
    fail("addbmm: cannot multiply the batches {} and {}", a.sizes(), b.sizes());
  return addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta, alpha);
}

Tensor block_diag(TensorList tensors) {
  if (tensors.empty()) return empty({1, 0});
  int64_t width = 0, left = 0;
  for (const Tensor& tensor : tensors) {
    if (array_of(tensor, "block_diag").dim() > 2)
      fail("block_diag: a block has shape {}, with more than two dimensions", tensor.sizes());
    width += tensor.dim() == 0 ? 1 : tensor.size(-1);
  }
  std::vector<Tensor> rows;
  for (const Tensor& tensor : tensors) {
    const Tensor block = atleast_2d(tensor);
    rows.push_back(constant_pad_nd(block, {left, width - left - block.size(1)}));
    left += block.size(1);
  }
  return cat(rows);
}

}  // namespace astern
