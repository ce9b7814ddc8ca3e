// Factorisations and solvers. Each takes float32 or float64 matrices, in the last two dimensions of a batch, and is
// differentiable twice. Batches broadcast. A matrix that cannot be factored causes an error that names its place in the
// batch. On a GPU the work passes through the host.
#pragma once

#include <string_view>
#include <tuple>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// The lower `L` with `a = L L'`, or its transpose if `upper`. Only that triangle of `a` is read, and `a` must be
/// positive definite. The `_ex` form throws only if asked to, and gives the order of the first minor that is not, or 0.
Tensor linalg_cholesky(const Tensor& a, bool upper = false);
std::tuple<Tensor, Tensor> linalg_cholesky_ex(const Tensor& a, bool upper = false, bool check_errors = false);
/// The solution of `a x = b`, and the inverse of `a`, given that factor of `a`.
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);
Tensor cholesky_inverse(const Tensor& factor, bool upper = false);

/// Solves `a x = b`, or `x a = b` unless `left`. `b` holds vectors if it has one dimension, or the shape of `a` without
/// the last.
Tensor linalg_solve(const Tensor& a, const Tensor& b, bool left = true);
/// The same for matrices `b`, reading one triangle of `a`. As in LibTorch, a zero on the diagonal gives infinities.
Tensor linalg_solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true,
                               bool unitriangular = false);
/// The inverse. The `_ex` form throws only if asked to, and gives the position from 1 of a zero pivot, or 0.
Tensor linalg_inv(const Tensor& a);
std::tuple<Tensor, Tensor> linalg_inv_ex(const Tensor& a, bool check_errors = false);

/// The determinant; its sign and the logarithm of its size; and its logarithm, which is NaN if it is negative. Under
/// `create_graph`, the gradient at a singular matrix larger than 3 by 3 is NaN.
Tensor linalg_det(const Tensor& a);
std::tuple<Tensor, Tensor> linalg_slogdet(const Tensor& a);
Tensor logdet(const Tensor& a);

/// `P`, `L` and `U` with `a = P L U`. `pivot` must be on.
std::tuple<Tensor, Tensor, Tensor> linalg_lu(const Tensor& a, bool pivot = true);
/// The same as LAPACK packs it: both triangles in one matrix, and int32 pivots that count from 1. It throws if
/// singular.
std::tuple<Tensor, Tensor> linalg_lu_factor(const Tensor& a, bool pivot = true);
/// `P`, `L` and `U` from those. What is not asked for is empty.
std::tuple<Tensor, Tensor, Tensor> lu_unpack(const Tensor& lu, const Tensor& pivots, bool unpack_data = true,
                                             bool unpack_pivots = true);
/// `linalg_solve` from those, for matrices `b`, with `a'` in place of `a` if `adjoint`.
Tensor linalg_lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left = true, bool adjoint = false);

/// `Q` and `R`. `mode` is "reduced"; "complete", for a square `Q`; or "r", for an empty one and no gradient.
std::tuple<Tensor, Tensor> linalg_qr(const Tensor& a, std::string_view mode = "reduced");
/// The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns, whose signs are arbitrary. `uplo`
/// is "L" or "U", for the triangle that is read.
std::tuple<Tensor, Tensor> linalg_eigh(const Tensor& a, std::string_view uplo = "L");
Tensor linalg_eigvalsh(const Tensor& a, std::string_view uplo = "L");
/// `U`, the descending singular values, and `V'`. The vectors' signs are arbitrary. `driver` changes nothing.
std::tuple<Tensor, Tensor, Tensor> linalg_svd(const Tensor& a, bool full_matrices = true,
                                              optional<std::string_view> driver = nullopt);
Tensor linalg_svdvals(const Tensor& a, optional<std::string_view> driver = nullopt);

/// The pseudo-inverse, and the rank. Singular values up to `atol`, or up to `rtol` times the largest, count as zero.
/// With neither, `rtol` is the dtype's epsilon times the longer side. If `hermitian`, only the lower triangle is read.
Tensor linalg_pinv(const Tensor& a, optional<double> atol = nullopt, optional<double> rtol = nullopt,
                   bool hermitian = false);
Tensor linalg_pinv(const Tensor& a, double rtol, bool hermitian = false);
Tensor linalg_matrix_rank(const Tensor& a, optional<double> atol = nullopt, optional<double> rtol = nullopt,
                          bool hermitian = false);
/// The least `x` that minimises `|a x - b|`, the squared residuals, the rank and the singular values. The `driver`
/// ("gelsy", "gels", "gelsd" or "gelss") decides which of the last three are empty, as in LibTorch. The first, which
/// is the default, uses a pivoted QR, and the others the SVD.
std::tuple<Tensor, Tensor, Tensor, Tensor> linalg_lstsq(const Tensor& a, const Tensor& b,
                                                        optional<double> rcond = nullopt,
                                                        optional<std::string_view> driver = nullopt);
/// The largest singular value over the smallest.
Tensor linalg_cond(const Tensor& a);

/// The exponential, and a whole power, which may be negative.
Tensor linalg_matrix_exp(const Tensor& a);
Tensor linalg_matrix_power(const Tensor& a, int64_t n);

/// The older names. `svd` gives `V` rather than `V'`, and zeros for the vectors unless `compute_uv`. `triangular_solve`
/// also gives a copy of `a`.
Tensor cholesky(const Tensor& a, bool upper = false);
Tensor inverse(const Tensor& a);
Tensor det(const Tensor& a);
std::tuple<Tensor, Tensor> slogdet(const Tensor& a);
std::tuple<Tensor, Tensor> qr(const Tensor& a, bool some = true);
std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, bool some = true, bool compute_uv = true);
Tensor pinverse(const Tensor& a, double rcond = 1e-15);
Tensor matrix_exp(const Tensor& a);
Tensor matrix_power(const Tensor& a, int64_t n);
Tensor lu_solve(const Tensor& b, const Tensor& lu, const Tensor& pivots);
std::tuple<Tensor, Tensor> triangular_solve(const Tensor& b, const Tensor& a, bool upper = true, bool transpose = false,
                                            bool unitriangular = false);

/// Those that LibTorch has as methods.
class SolverMethods {
 public:
  Tensor cholesky(bool upper = false) const;
  Tensor cholesky_solve(const Tensor& factor, bool upper = false) const;
  Tensor cholesky_inverse(bool upper = false) const;
  Tensor inverse() const;
  Tensor det() const;
  Tensor logdet() const;
  std::tuple<Tensor, Tensor> slogdet() const;
  std::tuple<Tensor, Tensor> qr(bool some = true) const;
  std::tuple<Tensor, Tensor, Tensor> svd(bool some = true, bool compute_uv = true) const;
  Tensor pinverse(double rcond = 1e-15) const;
  Tensor matrix_exp() const;
  Tensor matrix_power(int64_t n) const;
  Tensor lu_solve(const Tensor& lu, const Tensor& pivots) const;
  std::tuple<Tensor, Tensor> triangular_solve(const Tensor& a, bool upper = true, bool transpose = false,
                                              bool unitriangular = false) const;
};

}  // namespace astern
#pragma GCC visibility pop
