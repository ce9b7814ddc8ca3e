// The QR, eigenvalue and singular value decompositions. A node can save only its first result with a history. So each
// saves its own copies of the results, and a pass that records a graph decomposes the matrix again.
#include "astern/engine/ops/solvers.h"
#include "ops/common/autocast.h"
#include "ops/linalg/matrices.h"

namespace astern {

using namespace ops;

namespace {

// The arrays to return, which are copies if the node keeps `results`.
std::vector<Array> to_return(const Tensor& a, const std::vector<Tensor>& results) {
  std::vector<Array> arrays;
  arrays.reserve(results.size());
  for (const Tensor& result : results) arrays.push_back(array_of(records({&a}) ? result.clone() : result));
  return arrays;
}

Tensor plus(const Tensor& sum, const Tensor& term) { return sum.defined() ? sum + term : term; }
Tensor skew(const Tensor& a) { return a - a.mT(); }

// Divides element `[i, j]` by `values[j] - values[i]`. Where both vanish, as on the diagonal, the result is 0.
Tensor over_gaps(const Tensor& terms, const Tensor& values) {
  const Tensor gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
  return terms / where((gaps == 0) & (terms == 0), 1, gaps);
}

Tensor qr_gradient(const Tensor& by_q, const Tensor& by_r, const Tensor& q, const Tensor& r) {
  const int64_t m = q.size(-2), n = r.size(-1);
  Tensor mixed = by_r.defined() ? matmul(by_r, r.mT()) : Tensor();
  if (by_q.defined()) mixed = plus(mixed, -matmul(q.mT(), by_q));
  if (m >= n) return divide_right(plus(by_q, matmul(q, mixed.triu() + mixed.triu(1).mT())), r.mT(), Triangle::kLower);
  const Tensor square = divide_right(matmul(q, skew(-mixed).tril()), r.narrow(-1, 0, m).mT(), Triangle::kLower);
  return plus(by_r.defined() ? matmul(q, by_r) : Tensor(), constant_pad_nd(square, {0, n - m}));
}

bool is_lower(std::string_view op, std::string_view uplo) {
  if (uplo != "L" && uplo != "l" && uplo != "U" && uplo != "u")
    fail(R"({}: the triangle must be "L" or "U", not "{}")", op, uplo);
  return uplo == "L" || uplo == "l";
}

constexpr std::string_view kNoDecomposition =
    "cannot be decomposed: it has a value that is not finite, or is too ill-conditioned";

// `op` is empty within a derivative, which checks nothing.
std::vector<Tensor> eigh(std::string_view op, const Tensor& a, bool lower, bool has_vectors) {
  constexpr auto gradient = [](TensorList grads, const Tensor& a, const Tensor& values, const Tensor& vectors,
                               bool lower) {
    const std::vector<Tensor> both = records({&a}) ? eigh("", a, lower, true) : std::vector{values, vectors};
    const Tensor& v = both[1];
    if (!grads[1].defined()) return matmul(v * grads[0].unsqueeze(-2), v.mT());
    const Tensor inner = over_gaps(0.5 * skew(matmul(v.mT(), grads[1])), both[0]);
    return matmul(matmul(v, grads[0].defined() ? inner + grads[0].diag_embed() : inner), v.mT());
  };
  MatrixRoutine routine = routine_for(Routine::kEigh, a);
  routine.has_vectors = has_vectors || records({&a});
  const std::vector<Tensor> found = run_routine(routine, lower ? a : a.detach().mT(), routine.has_vectors ? 3 : 2);
  if (!op.empty()) check_status(op, status_in(found), kNoDecomposition);
  if (!routine.has_vectors) return {wrap(array_of(found[0].squeeze(-1)))};
  const std::vector results{found[0].squeeze(-1), found[2].mT()};
  return differentiable("LinalgEighBackward0", to_return(a, results),
                        wrt<"lower">(a, gradient, a, results[0], results[1], lower));
}

// The vectors and their gradients are those of the thin decomposition.
Tensor svd_gradient(const Tensor& by_u, const Tensor& by_s, const Tensor& by_vt, const Tensor& u, const Tensor& s,
                    const Tensor& vt) {
  const Tensor row = s.unsqueeze(-2), column = s.unsqueeze(-1);
  if (!by_u.defined() && !by_vt.defined()) return matmul(u * by_s.unsqueeze(-2), vt);
  const Tensor along_u = by_u.defined() ? matmul(u.mT(), by_u) : Tensor(),
               along_v = by_vt.defined() ? matmul(by_vt, vt.mT()) : Tensor();
  Tensor inner = by_u.defined() ? skew(along_u) * row : Tensor();
  if (by_vt.defined()) inner = plus(inner, column * skew(along_v.mT()));
  inner = over_gaps(inner, s * s);
  Tensor left = matmul(u, by_s.defined() ? inner + by_s.diag_embed() : inner);
  if (by_u.defined() && u.size(-2) > u.size(-1)) left = left + (by_u - matmul(u, along_u)) / row;
  const Tensor sum = matmul(left, vt);
  return by_vt.defined() && vt.size(-1) > vt.size(-2) ? sum + matmul(u, (by_vt - matmul(along_v, vt)) / column) : sum;
}

std::vector<Tensor> decomposed(std::string_view op, const Tensor& a, bool has_vectors, bool is_full) {
  constexpr auto gradient = [](TensorList grads, const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vt,
                               bool is_full) {
    const std::vector<Tensor> all = records({&a}) ? decomposed("", a, true, is_full) : std::vector{u, s, vt};
    const auto thin = [&](const Tensor& x, int64_t dim) { return x.defined() ? x.narrow(dim, 0, s.size(-1)) : x; };
    return svd_gradient(thin(grads[0], -1), grads[1], thin(grads[2], -2), thin(all[0], -1), all[1], thin(all[2], -2));
  };
  MatrixRoutine routine = routine_for(Routine::kSvd, a);
  routine.has_vectors = has_vectors || records({&a});
  routine.is_full = is_full;
  const std::vector<Tensor> found = run_routine(routine, a, routine.has_vectors ? 4 : 2);
  if (!op.empty()) check_status(op, status_in(found), kNoDecomposition);
  if (!routine.has_vectors) return {Tensor(), wrap(array_of(found[0].squeeze(-1)))};
  std::vector results{found[2], found[0].squeeze(-1), found[3]};
  if (routine.m == 0 || routine.n == 0) {
    for (const int i : {0, 2}) results[i].copy_(identity_like(results[i]));
  }
  return differentiable("LinalgSvdBackward0", to_return(a, results),
                        wrt<"is_full">(a, gradient, a, results[0], results[1], results[2], is_full));
}

}  // namespace

std::tuple<Tensor, Tensor> linalg_qr(const Tensor& a, std::string_view mode) {
  if (const Caster cast{"linalg_qr", a}) return linalg_qr(cast(a), mode);
  constexpr auto gradient = [](TensorList grads, const Tensor& a, const Tensor& q, const Tensor& r, bool has_q) {
    if (!has_q) fail(R"(linalg_qr: the mode "r" has no derivative; use "reduced")");
    if (q.size(-1) > r.size(-1))
      fail(R"(linalg_qr: the mode "complete" has no derivative for a tall matrix; use "reduced")");
    const auto [own_q, own_r] = records({&a}) ? linalg_qr(a) : std::tuple(q, r);
    return qr_gradient(grads[0], grads[1], own_q, own_r);
  };
  check_matrix_batch("linalg_qr", a);
  if (mode != "reduced" && mode != "complete" && mode != "r")
    fail(R"(linalg_qr: the mode must be "reduced", "complete" or "r", not "{}")", mode);
  MatrixRoutine routine = routine_for(Routine::kQr, a);
  routine.is_full = mode == "complete";
  const std::vector<Tensor> found = run_routine(routine, a, 2);
  if (routine.n == 0) found[1].copy_(identity_like(found[1]));
  const std::vector results{mode == "r" ? a.new_empty({0}) : found[1].mT(), found[0]};
  const std::vector<Tensor> both = differentiable("LinalgQrBackward0", to_return(a, results),
                                                  wrt<"has_q">(a, gradient, a, results[0], results[1], mode != "r"));
  return {both[0], both[1]};
}

std::tuple<Tensor, Tensor> linalg_eigh(const Tensor& a, std::string_view uplo) {
  if (const Caster cast{"linalg_eigh", a}) return linalg_eigh(cast(a), uplo);
  check_square("linalg_eigh", a);
  const std::vector<Tensor> both = eigh("linalg_eigh", a, is_lower("linalg_eigh", uplo), /*has_vectors=*/true);
  return {both[0], both[1]};
}

Tensor linalg_eigvalsh(const Tensor& a, std::string_view uplo) {
  if (const Caster cast{"linalg_eigvalsh", a}) return linalg_eigvalsh(cast(a), uplo);
  check_square("linalg_eigvalsh", a);
  return eigh("linalg_eigvalsh", a, is_lower("linalg_eigvalsh", uplo), /*has_vectors=*/false)[0];
}

std::tuple<Tensor, Tensor, Tensor> linalg_svd(const Tensor& a, bool full_matrices,
                                              optional<std::string_view> /*driver*/) {
  if (const Caster cast{"linalg_svd", a}) return linalg_svd(cast(a), full_matrices);
  check_matrix_batch("linalg_svd", a);
  const std::vector<Tensor> all = decomposed("linalg_svd", a, /*has_vectors=*/true, full_matrices);
  return {all[0], all[1], all[2]};
}

Tensor linalg_svdvals(const Tensor& a, optional<std::string_view> /*driver*/) {
  if (const Caster cast{"linalg_svdvals", a}) return linalg_svdvals(cast(a));
  check_matrix_batch("linalg_svdvals", a);
  return decomposed("linalg_svdvals", a, /*has_vectors=*/false, /*is_full=*/false)[1];
}

}  // namespace astern
