// Systems of equations, and inverses.
#include "astern/engine/ops/solvers.h"
#include "ops/common/autocast.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

namespace {

constexpr std::string_view kSingular = "is singular: pivot {} of its factorisation is zero";

struct Checkable {
  Tensor value, status;
};

MatrixRoutine solver_for(const Tensor& a, const Tensor& b) {
  MatrixRoutine routine = routine_for(Routine::kSolve, a);
  routine.r = b.size(-1);
  return routine;
}

Checkable solved(const Tensor& a, const Tensor& b) {
  constexpr int64_t kLeastToKeep = 5;  // A smaller matrix is quicker to factor again.
  constexpr auto gradients = [](TensorList grads, Wanted wanted, const Tensor& a, const Tensor& x,
                                const Tensor& factors, const Tensor& pivots) {
    // The saved factors have no history.
    const bool reuses = factors.defined() && !records({&a});
    const Tensor by_b = reuses ? Lu{factors, pivots}.solve(grads[0], true) : solved(a.mT(), grads[0]).value;
    return std::vector{wanted[0] ? matmul(-by_b, x.mT()) : Tensor(), by_b};
  };
  std::vector<Tensor> results =
      run_routine(solver_for(a, b), {a, b}, records({&a, &b}) && a.size(-1) >= kLeastToKeep ? 4 : 2);
  results.resize(4);
  return {differentiable("LinalgSolveExBackward0", array_of(results[0]),
                         wrt_all({&a, &b}, gradients, a, save_result, results[2], results[3])),
          status_in(results)};
}

Checkable inverted(const Tensor& a) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x) { return -matmul(x.mT(), matmul(grad, x.mT())); };
  const std::vector<Tensor> results = run_routine(solver_for(a, a), {a, identity_like(a)}, 2);
  return {differentiable("LinalgInvExBackward0", array_of(results[0]), wrt(a, gradient, save_result)),
          status_in(results)};
}

Tensor cholesky_gradient(const Tensor& grad, const Tensor& lower) {
  const Tensor half = matmul(lower.mT(), grad).tril();
  const Tensor symmetric = 0.5 * (half + half.tril(-1).mT());
  return divide_right(divide_left(lower.mT(), Triangle::kUpper, symmetric), lower, Triangle::kLower);
}

Tensor solve_by_cholesky(const Tensor& b, const Tensor& lower) {
  return divide_left(lower.mT(), Triangle::kUpper, divide_left(lower, Triangle::kLower, b));
}

}  // namespace

Tensor ops::invert(const Tensor& a) { return inverted(a).value; }

std::tuple<Tensor, Tensor> linalg_cholesky_ex(const Tensor& a, bool upper, bool check_errors) {
  if (const Caster cast{"linalg_cholesky_ex", a}) return linalg_cholesky_ex(cast(a), upper, check_errors);
  constexpr auto gradient = [](const Tensor& grad, const Tensor& factor, bool upper) {
    return upper ? cholesky_gradient(grad.mT(), factor.mT()) : cholesky_gradient(grad, factor);
  };
  check_square("linalg_cholesky", a);
  const std::vector<Tensor> results = run_routine(routine_for(Routine::kCholesky, a), upper ? a : a.detach().mT(), 2);
  const Tensor status = status_in(results);
  if (check_errors)
    check_status("linalg_cholesky", status, "is not positive definite: its leading minor of order {} is not");
  return {differentiable("LinalgCholeskyExBackward0", array_of(upper ? results[0] : results[0].mT()),
                         wrt<"upper">(a, gradient, save_result, upper)),
          status};
}

Tensor linalg_cholesky(const Tensor& a, bool upper) { return std::get<0>(linalg_cholesky_ex(a, upper, true)); }

// As in LibTorch, the factor's gradient is that of a full matrix.
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  if (const Caster cast{"cholesky_solve", b}) return cholesky_solve(cast(b), cast(factor), upper);
  constexpr auto gradients = [](TensorList grads, Wanted wanted, const Tensor& factor, const Tensor& x, bool upper) {
    std::vector all{cholesky_solve(grads[0], factor, upper), Tensor()};
    if (!wanted[1]) return all;
    // With few columns it is much cheaper to multiply by the factor first.
    const Tensor lower = upper ? factor.mT() : factor, left = cat({all[0], x}, -1), right = -cat({x, all[0]}, -1).mT();
    const Tensor by_lower =
        2 * x.size(-1) < x.size(-2) ? matmul(left, matmul(right, lower)) : matmul(matmul(left, right), lower);
    all[1] = upper ? by_lower.mT() : by_lower;
    return all;
  };
  check_system("cholesky_solve", factor, b, true);
  const Tensor x = solve_by_cholesky(b.detach(), upper ? factor.detach().mT() : factor.detach());
  return differentiable("CholeskySolveBackward0", array_of(x),
                        wrt_all<"upper">({&b, &factor}, gradients, factor, save_result, upper));
}

Tensor cholesky_inverse(const Tensor& factor, bool upper) {
  if (const Caster cast{"cholesky_inverse", factor}) return cholesky_inverse(cast(factor), upper);
  check_square("cholesky_inverse", factor);
  return cholesky_solve(identity_like(factor), factor, upper);
}

Tensor linalg_solve(const Tensor& a, const Tensor& b, bool left) {
  if (const Caster cast{"linalg_solve", a}) return linalg_solve(cast(a), cast(b), left);
  constexpr std::string_view op = "linalg_solve";
  check_square(op, a);
  array_of(b, op);
  const bool has_vectors = holds_vectors(b, a);
  const Tensor matrices = has_vectors ? b.unsqueeze(-1) : b;
  check_system(op, a, matrices, left);
  const auto [x, status] = left ? solved(a, matrices) : solved(a.mT(), matrices.mT());
  check_status(op, status, kSingular);
  return has_vectors ? x.squeeze(-1) : left ? x : x.mT();
}

Tensor linalg_solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  check_system("linalg_solve_triangular", a, b, left);
  const Triangle triangle = unitriangular ? (upper ? Triangle::kUnitUpper : Triangle::kUnitLower)
                                          : (upper ? Triangle::kUpper : Triangle::kLower);
  return left ? divide_left(a, triangle, b) : divide_right(b, a, triangle);
}

std::tuple<Tensor, Tensor> linalg_inv_ex(const Tensor& a, bool check_errors) {
  if (const Caster cast{"linalg_inv_ex", a}) return linalg_inv_ex(cast(a), check_errors);
  check_square("linalg_inv", a);
  const auto [value, status] = inverted(a);
  if (check_errors) check_status("linalg_inv", status, kSingular);
  return {value, status};
}

Tensor linalg_inv(const Tensor& a) { return std::get<0>(linalg_inv_ex(a, true)); }

}  // namespace astern
