// Exponentials and powers of matrices.
#include "astern/engine/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

Tensor linalg_matrix_exp(const Tensor& a) {
  // The derivative is a corner of the exponential of [[a', grad], [0, a']]. It is linear in `grad`, which is scaled to
  // at most 1 so that it adds few squarings.
  constexpr auto gradient = [](const Tensor& grad, const Tensor& a) {
    if (a.numel() == 0) return grad.clone();
    const int64_t n = a.size(-1);
    const Tensor scale = grad.detach().abs().sum(-1, true).amax(-2, true).clamp_min(1);
    const Tensor doubled = cat({cat({a.mT(), grad / scale}, -1), constant_pad_nd(a.mT(), {n, 0})}, -2);
    return linalg_matrix_exp(doubled).narrow(-2, 0, n).narrow(-1, n, n) * scale;
  };
  if (a.defined() && is_narrow(a.dtype())) return linalg_matrix_exp(a.to(kFloat32)).to(a.dtype());
  check_square("linalg_matrix_exp", a);
  return differentiable("LinalgMatrixExpBackward0",
                        array_of(run_routine(routine_for(Routine::kExponential, a), a, 1)[0]), wrt(a, gradient, a));
}

Tensor linalg_matrix_power(const Tensor& a, int64_t n) {
  if (array_of(a, "linalg_matrix_power").dim() < 2 || a.size(-2) != a.size(-1))
    fail("linalg_matrix_power: expected square matrices, but got shape {}", a.sizes());
  if (n == 0) return a.clone(MemoryFormat::Contiguous).copy_(identity_like(a));
  Tensor square = n < 0 ? linalg_inv(a) : a, product;
  for (uint64_t rest = n < 0 ? 0 - static_cast<uint64_t>(n) : n;; square = matmul(square, square)) {
    if ((rest & 1) != 0) product = product.defined() ? matmul(product, square) : square;
    if ((rest >>= 1) == 0) return product.is_same(a) ? a.clone() : product;
  }
}

}  // namespace astern
