// The names from before `linalg_`, and their methods.
#include "astern/engine/ops/solvers.h"
#include "ops/common/autocast.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

Tensor cholesky(const Tensor& a, bool upper) { return linalg_cholesky(a, upper); }
Tensor inverse(const Tensor& a) { return linalg_inv(a); }
Tensor det(const Tensor& a) { return linalg_det(a); }
std::tuple<Tensor, Tensor> slogdet(const Tensor& a) { return linalg_slogdet(a); }
std::tuple<Tensor, Tensor> qr(const Tensor& a, bool some) { return linalg_qr(a, some ? "reduced" : "complete"); }
Tensor pinverse(const Tensor& a, double rcond) {
  if (const Caster cast{"pinverse", a}) return pinverse(cast(a), rcond);
  return linalg_pinv(a, rcond);
}
Tensor matrix_exp(const Tensor& a) { return linalg_matrix_exp(a); }
Tensor matrix_power(const Tensor& a, int64_t n) { return linalg_matrix_power(a, n); }
Tensor lu_solve(const Tensor& b, const Tensor& lu, const Tensor& pivots) {
  if (const Caster cast{"lu_solve", b}) return lu_solve(cast(b), cast(lu), pivots);
  return linalg_lu_solve(lu, pivots, b);
}

std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, bool some, bool compute_uv) {
  if (compute_uv) {
    const auto [u, values, vt] = linalg_svd(a, !some);
    return {u, values, vt.mT()};
  }
  const Tensor values = linalg_svdvals(a);
  const auto zeros_of = [&](int64_t side) { return with_batch(a.new_zeros({side, side}), batch_of(a)).contiguous(); };
  return {zeros_of(a.size(-2)), values, zeros_of(a.size(-1))};
}

std::tuple<Tensor, Tensor> triangular_solve(const Tensor& b, const Tensor& a, bool upper, bool transpose,
                                            bool unitriangular) {
  if (const Caster cast{"triangular_solve", b})
    return triangular_solve(cast(b), cast(a), upper, transpose, unitriangular);
  check_system("triangular_solve", a, b, true);
  const Tensor x = linalg_solve_triangular(transpose ? a.mT() : a, b, upper != transpose, true, unitriangular);
  return {x, with_batch(a, batch_of(x)).clone()};
}

Tensor SolverMethods::cholesky(bool upper) const { return astern::cholesky(self(this), upper); }
Tensor SolverMethods::cholesky_solve(const Tensor& factor, bool upper) const {
  return astern::cholesky_solve(self(this), factor, upper);
}
Tensor SolverMethods::cholesky_inverse(bool upper) const { return astern::cholesky_inverse(self(this), upper); }
Tensor SolverMethods::inverse() const { return astern::inverse(self(this)); }
Tensor SolverMethods::det() const { return astern::det(self(this)); }
Tensor SolverMethods::logdet() const { return astern::logdet(self(this)); }
std::tuple<Tensor, Tensor> SolverMethods::slogdet() const { return astern::slogdet(self(this)); }
std::tuple<Tensor, Tensor> SolverMethods::qr(bool some) const { return astern::qr(self(this), some); }
std::tuple<Tensor, Tensor, Tensor> SolverMethods::svd(bool some, bool compute_uv) const {
  return astern::svd(self(this), some, compute_uv);
}
Tensor SolverMethods::pinverse(double rcond) const { return astern::pinverse(self(this), rcond); }
Tensor SolverMethods::matrix_exp() const { return astern::matrix_exp(self(this)); }
Tensor SolverMethods::matrix_power(int64_t n) const { return astern::matrix_power(self(this), n); }
Tensor SolverMethods::lu_solve(const Tensor& lu, const Tensor& pivots) const {
  return astern::lu_solve(self(this), lu, pivots);
}
std::tuple<Tensor, Tensor> SolverMethods::triangular_solve(const Tensor& a, bool upper, bool transpose,
                                                           bool unitriangular) const {
  return astern::triangular_solve(self(this), a, upper, transpose, unitriangular);
}

}  // namespace astern
