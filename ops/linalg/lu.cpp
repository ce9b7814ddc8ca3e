// The LU factorisation, and the determinants that come from it.

#include "astern/engine/ops/linalg.h"
#include "astern/engine/ops/solvers.h"
#include "engine/fused.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

namespace {

std::pair<Tensor, Tensor> triangles_of(const Tensor& factors) {
  const int64_t k = std::min(factors.size(-2), factors.size(-1));
  const Tensor columns = factors.narrow(-1, 0, k);
  return {columns.tril(-1) + identity_like(columns), factors.narrow(-2, 0, k).triu()};
}

Tensor lu_gradient(const Tensor& grad, const Tensor& factors, const Tensor& pivots) {
  const int64_t m = factors.size(-2), n = factors.size(-1), k = std::min(m, n);
  const auto [lower, upper] = triangles_of(factors);
  const Tensor by_lower = grad.narrow(-1, 0, k).tril(-1), by_upper = grad.narrow(-2, 0, k).triu();
  const Tensor square = factors.narrow(-2, 0, k).narrow(-1, 0, k).mT();
  const Tensor mixed = matmul(lower.mT(), by_lower) - matmul(by_upper, upper.mT());
  const Lu lu{factors, pivots};
  if (m <= n) {
    const Tensor part = constant_pad_nd(divide_right(mixed.tril(-1), square, Triangle::kLower), {0, n - k});
    return lu.unpivot(divide_left(square, Triangle::kUnitUpper, part + by_upper));
  }
  const Tensor part = constant_pad_nd(divide_left(square, Triangle::kUnitUpper, -mixed.triu()), {0, 0, 0, m - k});
  return lu.unpivot(divide_right(part + by_lower, square, Triangle::kLower));
}

Lu factored(std::string_view op, const Tensor& a, bool pivot, bool must_be_regular) {
  constexpr auto gradient = [](const auto&... arguments) -> decltype(lu_gradient(arguments...)) {
    return lu_gradient(arguments...);
  };
  check_matrix_batch(op, a);
  if (!pivot) fail("{}: there is no factorisation without pivoting", op);
  const std::vector<Tensor> results = run_routine(routine_for(Routine::kLu, a), a, 3);
  if (must_be_regular) check_status(op, status_in(results), "is singular: pivot {} of its factorisation is zero");
  return {differentiable("LinalgLuFactorExBackward0", array_of(results[0]), wrt(a, gradient, save_result, results[2])),
          results[2]};
}

Lu checked(std::string_view op, const Tensor& factors, const Tensor& pivots) {
  check_matrix_batch(op, factors);
  Dims sizes = batch_of(factors);
  sizes.push_back(std::min(factors.size(-2), factors.size(-1)));
  if (array_of(pivots, op).dtype() != kInt32 || pivots.sizes() != sizes)
    fail("{}: expected int32 pivots of shape {}, but got {} of shape {}", op, sizes, pivots.dtype(), pivots.sizes());
  require_all((pivots >= 1) & (pivots <= factors.size(-2)), "{}: each pivot must be from 1 to {}", op,
              factors.size(-2));
  return {factors, pivots.unsqueeze(-1)};
}

Tensor permutation_of(const Lu& lu) {
  const Tensor order = lu.row_order();
  return (arange(order.size(-2), order.device()).unsqueeze(1) == order.mT()).to(lu.factors.dtype());
}

Lu plain_lu(const Tensor& a) {
  const std::vector<Tensor> results = run_routine(routine_for(Routine::kLu, a), a, 3);
  return {results[0], results[2]};
}

// 1 or -1, for an even or odd number of swaps.
Tensor parity_of(const Tensor& pivots) {
  return 1 - 2 * ((pivots.squeeze(-1) != arange(1, pivots.size(-2) + 1, pivots.device())).sum(-1) & 1);
}

Tensor diagonal_of(const Tensor& a) { return a.diagonal(0, -2, -1); }
Tensor as_matrices(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

// The transposed inverse. The saved factors have no history, so they serve only a pass that records none.
Tensor transposed_inverse(const Tensor& a, const Lu& lu) {
  return records({&a}) ? invert(a.mT()) : lu.solve(identity_like(a), true);
}

// The derivative of the determinant.
Tensor cofactors(const Tensor& a, const Lu& lu) {
  const int64_t n = a.size(-1);
  if (n <= 1) return ones_like(a);
  if (n == 2) return a.flip({-2, -1}) * (2 * identity_like(a) - 1);
  if (n == 3) return linalg_cross(a.roll(-1, -2), a.roll(1, -2));
  if (records({&a})) return as_matrices(linalg_det(a)) * invert(a.mT());
  // The product of the determinant and the inverse has a limit at a singular matrix, which a tiny pivot finds.
  const double epsilon = traits_of(a.dtype()).epsilon;
  const Tensor pivots = diagonal_of(lu.factors), largest = pivots.abs().amax(-1, true);
  const Tensor nudged = where(pivots == 0, where(largest == 0, 1, largest) * epsilon, pivots);
  const Lu regular{lu.factors + (nudged - pivots).diag_embed(), lu.pivots};
  return as_matrices(nudged.prod(-1) * parity_of(lu.pivots)) * regular.solve(identity_like(a), true);
}

}  // namespace

std::tuple<Tensor, Tensor> linalg_lu_factor(const Tensor& a, bool pivot) {
  const Lu lu = factored("linalg_lu_factor", a, pivot, /*must_be_regular=*/true);
  return {lu.factors, lu.pivots.squeeze(-1)};
}

std::tuple<Tensor, Tensor, Tensor> linalg_lu(const Tensor& a, bool pivot) {
  const Lu lu = factored("linalg_lu", a, pivot, /*must_be_regular=*/false);
  const auto [lower, upper] = triangles_of(lu.factors);
  return {permutation_of(lu), lower, upper};
}

std::tuple<Tensor, Tensor, Tensor> lu_unpack(const Tensor& lu, const Tensor& pivots, bool unpack_data,
                                             bool unpack_pivots) {
  check_matrix_batch("lu_unpack", lu);
  const auto [lower, upper] = unpack_data ? triangles_of(lu) : std::pair(lu.new_empty({0}), lu.new_empty({0}));
  return {unpack_pivots ? permutation_of(checked("lu_unpack", lu, pivots)) : lu.new_empty({0}), lower, upper};
}

Tensor linalg_lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left, bool adjoint) {
  check_system("linalg_lu_solve", lu, b, left);
  const Lu factorisation = checked("linalg_lu_solve", lu, pivots);
  return left ? factorisation.solve(b, adjoint) : factorisation.solve(b.mT(), !adjoint).mT();
}

Tensor linalg_det(const Tensor& a) {
  constexpr auto value = [](const Tensor& factors, const Tensor& pivots) {
    return diagonal_of(factors).prod(-1) * parity_of(pivots);
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& a, const Tensor& factors, const Tensor& pivots) {
    return as_matrices(grad) * cofactors(a, {factors, pivots});
  };
  check_square("linalg_det", a);
  const Lu lu = plain_lu(a);
  return differentiable("LinalgDetBackward0", fused_value(value, lu.factors, lu.pivots),
                        wrt(a, gradient, a, lu.factors, lu.pivots));
}

std::tuple<Tensor, Tensor> linalg_slogdet(const Tensor& a) {
  check_square("linalg_slogdet", a);
  constexpr auto value = [](const Tensor& factors, const Tensor& pivots) -> std::vector<Tensor> {
    const Tensor diagonal = diagonal_of(factors);
    return {diagonal.sign().prod(-1) * parity_of(pivots), diagonal.abs().log().sum(-1)};
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& a, const Tensor& factors, const Tensor& pivots) {
    return as_matrices(grad) * transposed_inverse(a, {factors, pivots});
  };
  const Lu lu = plain_lu(a);
  const std::vector<Tensor> values = fused(value, lu.factors, lu.pivots);
  return {values[0],
          differentiable("LinalgSlogdetBackward0", array_of(values[1]), wrt(a, gradient, a, lu.factors, lu.pivots))};
}

Tensor logdet(const Tensor& a) {
  check_square("logdet", a);
  const auto [sign, size] = linalg_slogdet(a);
  return where(sign < 0, std::numeric_limits<double>::quiet_NaN(), size);
}

}  // namespace astern
