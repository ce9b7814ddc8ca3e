#include <cmath>

#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

using std::get;

Tensor regular(IntArrayRef sizes) {
  return spread(sizes, -1, 1) + 3 * eye(sizes.end()[-2], sizes.back(), kFloat64).flip(0);
}
Tensor definite(In a) { return a.matmul(a.mT()); }
Tensor symmetric(In a) { return a + a.mT(); }
Tensor identity(In a) { return eye(a.size(-1), a.options()).expand_as(a); }

TEST_CASE("systems are solved, and matrices inverted", "[table]") {
  const Tensor small = regular({2, 3, 3}), large = regular({5, 5}), b = spread({3, 2}), tall = spread({2, 5, 2});
  // clang-format off
  check_ops({
      {"inverse", [](In a) { return a.inverse(); }, {reals({{4, 7}, {2, 6}})}, gives({{0.6, -0.7}, {-0.2, 0.4}}), "LinalgInvExBackward0"},
      {"larger inverse", [](In a) { return linalg_inv(a); }, {large}, [](In a) { return a.pinverse(); }},
      {"solve", [](In a, In b) { return linalg_solve(a, b); }, {small, b}, [](In a, In b) { return a.pinverse().matmul(b); }},
      {"larger solve", [](In a, In b) { return linalg_solve(a, b); }, {large, tall}, [](In a, In b) { return a.inverse().matmul(b); },
       "LinalgSolveExBackward0"},
      {"solve for vectors", [](In a, In b) { return linalg_solve(a, b); }, {small, spread({2, 3})},
       [](In a, In b) { return a.inverse().matmul(b.unsqueeze(-1)).squeeze(-1); }},
      {"solve from the right", [](In a, In b) { return linalg_solve(a, b.mT(), false); }, {large, tall},
       [](In a, In b) { return b.mT().matmul(a.inverse()); }},
      {"upper triangle", [](In a, In b) { return linalg_solve_triangular(a, b, true); }, {small.flip(1), b},
       [](In a, In b) { return a.triu().inverse().matmul(b); }, "LinalgSolveTriangularBackward0"},
      {"unit lower triangle", [](In a, In b) { return linalg_solve_triangular(a, b.mT(), false, false, true); }, {small, b},
       [](In a, In b) { return b.mT().matmul((a.tril(-1) + identity(a)).inverse()); }},
      {"cholesky", [](In a) { return linalg_cholesky(symmetric(a)); }, {reals({{2, 1}, {1, 5}})}, gives({{2, 0}, {1, 3}}),
       "LinalgCholeskyExBackward0"},
      {"upper cholesky", [](In a) { return definite(a).cholesky(true); }, {small}, [](In a) { return definite(a).cholesky().mT(); }},
      {"cholesky_solve", [](In a, In b) { return cholesky_solve(b, definite(a).cholesky()); }, {large, tall},
       [](In a, In b) { return linalg_solve(definite(a), b); }, "CholeskySolveBackward0"},
      {"cholesky_inverse", [](In a) { return definite(a).cholesky(true).cholesky_inverse(true); }, {small},
       [](In a) { return definite(a).inverse(); }},
      {"lu_solve", [](In a, In b) { const auto [lu, pivots] = linalg_lu_factor(a); return linalg_lu_solve(lu, pivots, b, true, true); },
       {large, tall}, [](In a, In b) { return linalg_solve(a.mT(), b); }},
  });
  // clang-format on
}

TEST_CASE("determinants and exponentials", "[table]") {
  const Tensor upper = regular({5, 5}).flip(0).triu();
  // clang-format off
  check_ops({
      {"det of 2", [](In a) { return a.det(); }, {reals({{1, 2}, {3, 4}})}, gives(-2), "LinalgDetBackward0"},
      {"singular det of 3", [](In a) { return a.det(); }, {reals({{1, 2, 3}, {2, 4, 6}, {0, 1, 5}})}, gives(0)},
      {"det of 5", [](In a) { return a.det(); }, {upper.roll(1, 0)}, [](In a) { return a.roll(-1, 0).diagonal().prod(); }},
      {"slogdet", [](In a) { const auto [sign, size] = a.slogdet(); return sign * size; }, {regular({2, 3, 3})},
       [](In a) { return a.det().sign() * a.det().abs().log(); }},
      {"logdet", [](In a) { return definite(a).logdet(); }, {regular({4, 4})}, [](In a) { return 2 * a.det().abs().log(); }},
      {"matrix_exp", [](In a) { return a.matrix_exp(); }, {reals({{0, -3}, {3, 0}})},
       gives({{std::cos(3), -std::sin(3)}, {std::sin(3), std::cos(3)}}), "LinalgMatrixExpBackward0"},
      {"matrix_power", [](In a) { return a.matrix_power(-3); }, {regular({3, 3})}, [](In a) { return a.mm(a).mm(a).inverse(); }},
  });
  // clang-format on
}

// Squares hide the arbitrary signs. The next test checks the values.
TEST_CASE("each factor of a decomposition is differentiable", "[table]") {
  const auto [m, n] = GENERATE(table<int64_t, int64_t>({{3, 3}, {4, 2}, {2, 4}}));
  const Tensor a = spread({m, n}, -1, 1) + eye(m, n, kFloat64) * arange(1, n + 1) * 2;
  const auto lu = [](In a) {
    const auto [p, l, u] = linalg_lu(a);
    return Tensors{l, u};
  };
  const auto qr = [](In a) {
    const auto [q, r] = linalg_qr(a);
    return Tensors{q.square(), r.square()};
  };
  const auto svd = [](In a) {
    const auto [u, s, vt] = linalg_svd(a, false);
    return Tensors{u.square(), s, vt.square()};
  };
  const auto eigh = [](In a) {
    const auto [values, v] = linalg_eigh(definite(a.size(0) > a.size(1) ? a.mT() : a));
    return Tensors{values, v.square()};
  };
  check_ops({
      {"lu", lu, {a.flip(0)}, lu},
      {"qr", qr, {a}, qr},
      {"svd", svd, {a}, svd},
      {"eigh", eigh, {a}, [&](In a) { return Tensors{linalg_svdvals(a).square().flip(0), eigh(a)[1]}; }},
      {"nuclear norm",
       [](In a) { return linalg_matrix_norm(a, "nuc"); },
       {a},
       [](In a) { return linalg_svdvals(a).sum(); }},
      {"pinv",
       [](In a) { return linalg_pinv(a); },
       {a},
       [](In a) {
         return a.size(0) < a.size(1) ? a.mT().mm(definite(a).inverse()) : definite(a.mT()).inverse().mm(a.mT());
       }},
      {"lstsq",
       [](In a, In b) { return get<0>(linalg_lstsq(a, b)); },
       {a, spread({m})},
       [](In a, In b) { return a.pinverse(1e-6).mv(b); }},
  });
}

TEST_CASE("factors multiply back to the matrix, at sizes around each change of method") {
  manual_seed(1);
  const int64_t m = GENERATE(0, 1, 4, 9, 17, 150, 301), n = std::abs(m + GENERATE(0, 5, -3)), k = std::min(m, n);
  CAPTURE(m, n);
  const Tensor a = randn({2, m, n}, kFloat64);
  const auto [p, l, u] = linalg_lu(a);
  CHECK_SAME(p.matmul(l).matmul(u), a, 1e-11);
  CHECK((l.abs() <= 1).all().item<bool>());
  const auto [q, r] = linalg_qr(a, "complete");
  CHECK_SAME(q.matmul(r.triu()), a, 1e-11);
  CHECK_SAME(definite(q), identity(q), 1e-11);
  const auto [left, values, right] = linalg_svd(a);
  CHECK_SAME((left.narrow(2, 0, k) * values.unsqueeze(1)).matmul(right.narrow(1, 0, k)), a, 1e-11);
  CHECK_SAME(definite(right), identity(right), 1e-11);
  if (m != n) return;
  const Tensor s = definite(a) + identity(a), b = randn({m, 21}, kFloat64);
  CHECK_SAME(definite(linalg_cholesky(s.tril())), s, 1e-11);
  CHECK_SAME(a.matmul(linalg_solve(a, b)), b.expand({2, m, 21}), 1e-8);
  const auto [roots, vectors] = linalg_eigh(s.triu(), "U");
  CHECK_SAME((vectors * roots.unsqueeze(1)).matmul(vectors.mT()), s, 1e-10);
  CHECK_SAME((-s / 99).matrix_exp(), (vectors * (-roots / 99).exp().unsqueeze(1)).matmul(vectors.mT()), 1e-11);
}

TEST_CASE("factorisations do not depend on the number of threads") {
  manual_seed(1);
  const Tensor a = randn({333, 333}), many = randn({3000, 3, 3});
  const int threads = get_num_threads();
  const auto run = [&](int count) {
    set_num_threads(count);
    Tensors all{a.inverse(), linalg_cholesky(definite(a) + identity(a)), many.inverse()};
    set_num_threads(threads);
    return all;
  };
  const Tensors one = run(1), several = run(5);
  for (size_t i = 0; i < one.size(); ++i) CHECK_SAME(one[i], several[i]);
}

TEST_CASE("a matrix that cannot be factored is named by its place in the batch") {
  const int64_t n = GENERATE(3, 40);
  const Tensor a = eye(n).repeat({2, 3, 1, 1});
  a[1][2][n - 1].zero_();
  CHECK_ERROR(a.inverse(), str("linalg_inv: the matrix at [1, 2] of the batch is singular: pivot ", n));
  CHECK_ERROR(linalg_solve(a[1][2], ones({n})), "linalg_solve: the matrix is singular");
  CHECK_ERROR(compile([&] { return linalg_cholesky(a * 2); })(),
              str("at [1, 2] of the batch is not positive definite: its leading minor of order ", n));
  CHECK_SAME(get<1>(linalg_cholesky_ex(a)).flatten(), tensor({0L, 0L, 0L, 0L, 0L, n}, kInt32));
  CHECK_ERROR(linalg_svd(a / a), "linalg_svd: the matrix at [0, 0] of the batch cannot be decomposed");
}

TEST_CASE("least squares gives the shortest solution where the rank is short") {
  manual_seed(3);
  const auto [m, n] = GENERATE(std::pair(9, 5), std::pair(4, 7));
  const Tensor a = randn({2, m, 3}, kFloat64).matmul(randn({2, 3, n}, kFloat64)), b = randn({2, m, 2}, kFloat64);
  const auto [x, residuals, rank, values] = linalg_lstsq(a, b, 1e-10);
  CHECK_SAME(x, linalg_pinv(a, 1e-10).matmul(b), 1e-10);
  CHECK_SAME(rank, tensor({3, 3}));
  CHECK_SAME(get<0>(linalg_lstsq(a * 0, b)), zeros_like(x));
  CHECK_ERROR(linalg_lstsq(a / 0, b), "linalg_lstsq: the matrix at [0] of the batch");
}

TEST_CASE("solvers refuse operands that do not fit") {
  CHECK_ERROR(ones({2, 3}).inverse(), "must be square, but the shape is [2, 3]");
  CHECK_ERROR(ones({2, 2}, kInt64).det(), "int64");
  CHECK_ERROR(linalg_solve(eye(2), ones({3, 1})), "cannot solve A X = B with A of shape [2, 2] and B of shape [3, 1]");
  CHECK_ERROR(lu_solve(ones({2, 1}), eye(2), tensor({1, 3}, kInt32)), "each pivot must be from 1 to 2");
  CHECK_ERROR(get<1>(linalg_qr(eye(2).requires_grad_(), "r")).sum().backward(), "has no derivative");
}

TEST_CASE("the gradient of a large singular determinant is the matrix of cofactors") {
  const Tensor a = reals({2, 3, 0, 5, 1}).diag().roll(1, 0).requires_grad_();
  a.det().backward();
  CHECK_SAME(a.grad(), reals({0, 0, 30, 0, 0}).diag().roll(1, 0), 1e-12);
}

TEST_CASE("a compiled step with factorisations equals the eager one") {
  const Tensor a = regular({20, 20}).requires_grad_(), b = spread({20, 1});
  const auto step = [&] {
    const Tensor loss = cholesky_solve(b, definite(a).cholesky()).sum() + get<1>(a.slogdet()) + linalg_svdvals(a)[0] +
                        linalg_solve(a, b).sum();
    return autograd::grad({loss}, {a})[0];
  };
  const Tensor expected = step();
  for (const bool frozen : {false, true}) {
    const auto compiled = compile(step, {.frozen = frozen});
    for (int call = 0; call < 3; ++call) CHECK_SAME(compiled(), expected, 1e-12);
  }
}

}  // namespace
}  // namespace astern::test
