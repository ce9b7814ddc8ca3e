// What follows from the singular values: the pseudo-inverse, least squares, the rank and the condition number.

#include "astern/engine/ops/solvers.h"
#include "ops/common/autocast.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

namespace {

struct Tolerance {
  Tolerance(const Tensor& a, optional<double> atol, optional<double> rtol) : absolute(atol.value_or(0)) {
    const double epsilon = traits_of(a.dtype()).epsilon;
    relative = rtol.value_or(absolute > 0 ? 0 : epsilon * static_cast<double>(std::max(a.size(-2), a.size(-1))));
  }

  // Which of the descending singular values count.
  Tensor passed_by(const Tensor& values) const {
    return values > (values.slice(-1, 0, 1) * relative).clamp_min(absolute);
  }

  double absolute, relative;
};

Tensor as_read(const Tensor& a, bool hermitian) {
  return hermitian ? a.detach().tril() + a.detach().tril(-1).mT() : a.detach();
}

// The derivative for a constant rank. No product here is larger than the matrix.
Tensor pseudo_inverse_gradient(const Tensor& grad, const Tensor& a, const Tensor& p) {
  if (a.size(-2) < a.size(-1)) return pseudo_inverse_gradient(grad.mT(), a.mT(), p.mT()).mT();
  const Tensor mixed = matmul(p, grad.mT()), outside = matmul(grad.mT(), matmul(p, p.mT()));
  return outside - matmul(a, matmul(p, outside)) + matmul(p.mT(), mixed - matmul(mixed, matmul(p, a)) - mixed.mT());
}

struct PseudoInverse {
  Tensor inverse, values, counts;
};

PseudoInverse pseudo_inverse(const Tensor& a, const Tolerance& tolerance, bool hermitian) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& a, const Tensor& p) {
    return pseudo_inverse_gradient(grad, a, p);
  };
  const auto [u, values, vt] = linalg_svd(as_read(a, hermitian), false);
  const Tensor counts = tolerance.passed_by(values);
  const Tensor inverse = matmul(vt.mT() * where(counts, values.reciprocal(), 0).unsqueeze(-2), u.mT());
  return {differentiable("LinalgPinvBackward0", array_of(inverse), wrt(a, gradient, a, save_result)), values, counts};
}

// A pivoted QR finds the solution and the rank far sooner than the SVD does.
std::pair<Tensor, Tensor> solve_by_qr(const Tensor& a, const Tensor& b, double rcond) {
  constexpr auto gradients = [](TensorList grads, Wanted wanted, const Tensor& a, const Tensor& b, double rcond) {
    const Tensor p = pseudo_inverse(a, Tolerance(a, nullopt, rcond), false).inverse;
    return std::vector{wanted[0] ? pseudo_inverse_gradient(matmul(grads[0], b.mT()), a, p) : Tensor(),
                       matmul(p.mT(), grads[0])};
  };
  MatrixRoutine routine = routine_for(Routine::kLeastSquares, a);
  routine.r = b.size(-1);
  const std::vector<Tensor> results = run_routine(routine, {a, b}, 3, rcond);
  check_status("linalg_lstsq", status_in(results), "has a value that is not finite");
  return {
      differentiable("LinalgLstsqBackward0", array_of(results[0]), wrt_all<"rcond">({&a, &b}, gradients, a, b, rcond)),
      results[2].squeeze({-2, -1})};
}

}  // namespace

Tensor linalg_pinv(const Tensor& a, optional<double> atol, optional<double> rtol, bool hermitian) {
  hermitian ? check_square("linalg_pinv", a) : check_matrix_batch("linalg_pinv", a);
  return pseudo_inverse(a, Tolerance(a, atol, rtol), hermitian).inverse;
}

Tensor linalg_pinv(const Tensor& a, double rtol, bool hermitian) {
  return linalg_pinv(a, optional(0.0), optional(rtol), hermitian);
}

Tensor linalg_matrix_rank(const Tensor& a, optional<double> atol, optional<double> rtol, bool hermitian) {
  if (const Caster cast{"linalg_matrix_rank", a}) return linalg_matrix_rank(cast(a), atol, rtol, hermitian);
  hermitian ? check_square("linalg_matrix_rank", a) : check_matrix_batch("linalg_matrix_rank", a);
  return Tolerance(a, atol, rtol).passed_by(linalg_svdvals(as_read(a, hermitian))).sum(-1);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> linalg_lstsq(const Tensor& a, const Tensor& b, optional<double> rcond,
                                                        optional<std::string_view> driver) {
  if (const Caster cast{"linalg_lstsq", a}) return linalg_lstsq(cast(a), cast(b), rcond, driver);
  constexpr std::string_view op = "linalg_lstsq";
  check_matrix_batch(op, a);
  const std::string_view name = driver.value_or("gelsy");
  if (name != "gelsy" && name != "gels" && name != "gelsd" && name != "gelss")
    fail(R"({}: the driver must be "gelsy", "gels", "gelsd" or "gelss", not "{}")", op, name);
  const bool has_vectors = array_of(b, op).dim() > 0 && holds_vectors(b, a);
  const Tensor targets = has_vectors ? b.unsqueeze(-1) : b;
  if (targets.dim() < 2 || targets.size(-2) != a.size(-2) || b.dtype() != a.dtype())
    fail("{}: cannot fit {} of shape {} to {} of shape {}", op, a.dtype(), a.sizes(), b.dtype(), b.sizes());

  const Tolerance tolerance(a, nullopt, rcond);
  if (name == "gelsy" && a.numel() > 0 && targets.numel() > 0) {
    const auto [x, rank] = solve_by_qr(a, targets, tolerance.relative);
    return {has_vectors ? x.squeeze(-1) : x, a.new_empty({0}), rank, a.new_empty({0})};
  }
  const auto [inverse, values, counts] = pseudo_inverse(a, tolerance, false);
  const Tensor x = matmul(inverse, targets);
  const bool has_values = name == "gelsd" || name == "gelss";
  const bool has_residuals = a.size(-2) > a.size(-1) && (name == "gels" || (has_values && counts.all().item<bool>()));
  return {has_vectors ? x.squeeze(-1) : x, has_residuals ? (matmul(a, x) - targets).square().sum(-2) : a.new_empty({0}),
          name == "gels" ? a.new_empty({0}, kInt64) : counts.sum(-1), has_values ? values : a.new_empty({0})};
}

Tensor linalg_cond(const Tensor& a) {
  if (const Caster cast{"linalg_cond", a}) return linalg_cond(cast(a));
  check_matrix_batch("linalg_cond", a);
  if (a.size(-2) == 0 || a.size(-1) == 0) return a.new_zeros(batch_of(a));
  const Tensor values = linalg_svdvals(a);
  return values.select(-1, 0) / values.select(-1, -1);
}

}  // namespace astern
