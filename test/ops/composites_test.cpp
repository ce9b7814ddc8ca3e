// Contractions, norms, special functions, and the ops that are a few steps over others.
#include <cmath>
#include <limits>
#include <numbers>

#include "engine/access.h"
#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("einsum and the other contractions equal their plain formulas", "[table]") {
  const Tensor m = spread({2, 3});
  const Tensor n = spread({2, 3}, -2, 2, 1);
  const Tensor cube = spread({2, 2, 3}, -2, 2, 2);
  // clang-format off
  check_ops({
      {"a batched product", [](In a, In b) { return einsum("bik, jk -> jbi", {a, b}); }, {cube, m},
       [](In a, In b) { return a.matmul(b.t()).permute({2, 0, 1}); }, "ViewBackward0"},
      {"an implied result", [](In a, In b) { return einsum("...i,...i", {a, b}); }, {cube, m},
       [](In a, In b) { return (a * b).sum(-1); }},
      {"a chain", [](In a, In b) { return einsum("ij,kj,kl->l", {a, b, a}); }, {m, n},
       [](In a, In b) { return a.mm(b.t()).mm(a).sum(0); }},
      {"a diagonal", [](In x) { return einsum("iij->j", {x}); }, {cube}, [](In x) { return x[0][0] + x[1][1]; }},
      {"capitals first", [](In x) { return einsum("aZ", {x}); }, {m}, [](In x) { return x.t(); }},
      {"tensordot", [](In a, In b) { return tensordot(a, b, {2, 0}, {1, 0}); }, {cube, m},
       [](In a, In b) { return (a * b.unsqueeze(1)).sum({0, 2}); }},
      {"inner", [](In a, In b) { return a.inner(b); }, {m, n}, [](In a, In b) { return a.mm(b.t()); }},
      {"kron", [](In a, In b) { return a.kron(b); }, {reals({1, 10}), counting({2, 2})},
       gives({{1, 2, 10, 20}, {3, 4, 30, 40}})},
      {"cross", [](In a, In b) { return a.cross(b); }, {counting({2, 3}), reals({{1, 0, 2}})},
       gives({{4, 1, -2}, {10, -2, -5}}), "LinalgCrossBackward0"},
      {"addmm", [](In x, In a) { return x.addmm(a, a.t(), 2); }, {counting({2, 2}), m},
       [](In x, In a) { return 2 * x + a.mm(a.t()); }, "", [](In x, In a) { return x.addmm_(a, a.t(), 2); }},
  });
  // clang-format on
  CHECK(einsum("ik,jk->ji", {m, n}).is_contiguous());
}

TEST_CASE("norms and distances have the right values and derivatives", "[table]") {
  const Tensor m = reals({{1, -2, 2}, {4, 3, -1}});
  const Tensors points{reals({{0, 0}, {6, 8}}), reals({{3, 4}})};
  // clang-format off
  check_ops({
      {"vector norm", [](In x) { return linalg_vector_norm(x, 1, 1); }, {m}, gives({5, 8}),
       "LinalgVectorNormBackward0"},
      {"Frobenius", [](In x) { return linalg_norm(x, "fro"); }, {m}, gives(std::sqrt(35))},
      {"least column", [](In x) { return linalg_norm(x, -1); }, {m}, gives(3)},
      {"greatest row", [](In x) { return linalg_matrix_norm(x, kInf); }, {m}, gives(8)},
      {"cdist", [](In a, In b) { return cdist(a, b); }, points, [](In /*a*/) { return full({2, 1}, 5.); },
       "CdistBackward0"},
      {"cdist by product", [](In a, In b) { return cdist(a, b, 2, 1); }, points,
       [](In /*a*/) { return full({2, 1}, 5.); }},
      {"cdist, p = 3", [](In a, In b) { return cdist(a, b, 3).t(); }, points, gives({{std::cbrt(91), std::cbrt(91)}})},
      {"cdist, greatest gap", [](In a, In b) { return cdist(a, b, kInf).t(); }, points, gives({{4, 4}})},
  });
  // clang-format on
  on_every_backend([&] {
    const Tensor x = points[0].clone().requires_grad_();
    cdist(x, x).sum().backward();
    CHECK_SAME(x.grad(), reals({{-1.2, -1.6}, {1.2, 1.6}}), 1e-15);
  });
}

TEST_CASE("special functions have the right values and derivatives", "[table]") {
  const Tensor unit = spread({4}, -0.9, 0.9);
  const Tensor wide = reals({-2.3, 0.4, 1.7, 12.5});
  // clang-format off
  check_ops({
      {"asinh", [](In x) { return x.asinh(); }, {wide}, each(std::asinh), "AsinhBackward0"},
      {"acosh", [](In x) { return x.acosh(); }, {unit + 2}, each(std::acosh), "AcoshBackward0"},
      {"atanh", [](In x) { return x.atanh(); }, {unit}, each(std::atanh), "AtanhBackward0",
       [](In x) { return x.atanh_(); }},
      {"rad2deg", [](In x) { return x.rad2deg(); }, {reals(std::numbers::pi)}, gives(180), "Rad2DegBackward0"},
      {"deg2rad", [](In x) { return x.deg2rad(); }, {reals(180)}, gives(std::numbers::pi), "Deg2RadBackward0"},
      {"erfc", [](In x) { return x.erfc(); }, {unit}, each(std::erfc), "ErfcBackward0"},
      {"erfinv", [](In x) { return x.erfinv().erf(); }, {unit}, [](In x) { return x; }},
      {"lgamma", [](In x) { return x.lgamma(); }, {wide}, each(std::lgamma), "LgammaBackward0", {}, kSkipStrided},
      {"digamma", [](In x) { return x.digamma(); }, {reals({1., -0.5})},
       gives({-std::numbers::egamma, 2 - std::numbers::egamma - std::log(4)}), "DigammaBackward0", {}, kSkipStrided},
      {"round", [](In x) { return x.round(1); }, {reals({1.26, -0.31})}, gives({1.3, -0.3}), "RoundBackward1"},
      {"fmax", [](In a, In b) { return a.fmax(b); }, {unit, wide}, each(std::fmax), "FmaxBackward0"},
  });
  // clang-format on
}

TEST_CASE("special functions keep their digits at roots and in tails") {
  const auto check_digits = [](Tensor (*function)(In), double (*exact)(double), const TensorData& where) {
    const Tensor x = reals(where);
    CHECK_SAME(function(x) / each(exact)({x})[0], ones_like(x), 4e-15);
  };
  check_digits(lgamma, std::lgamma, {1e-300, 1 + 1e-12, 1.5, 2 - 1e-9, 1e200, -1e-20, -1.5e-323, -100.3});
  check_digits(asinh, std::asinh, {1e-300, -1e-8, 1e9, -1e300});
  check_digits(acosh, std::acosh, {1 + 1e-15, 1e300});
  CHECK_SAME(reals({1., 2., 0., -3., -kInf}).lgamma(), reals({0., 0., kInf, kInf, kInf}));
  CHECK_SAME(reals({0., -0., -2.}).digamma(), reals({-kInf, kInf, kNan}));
  CHECK_SAME(reals({1., -1., 2., -0.}).erfinv(), reals({kInf, -kInf, kNan, -0.}));
  const Tensor tails = reals({0x1p-10, 0x1p-53});
  CHECK_SAME((1 - tails).erfinv().erfc() / tails, ones_like(tails), 1e-14);
  CHECK_SAME(fmin(reals({kNan, 1., kNan}), reals({2., kNan, kNan})), reals({2., 1., kNan}));
}

TEST_CASE("fmax and fmin share the gradient at a tie, and give it to both operands at a NaN") {
  on_every_backend([] {
    const Tensor a = reals({kNan, 1., 3., 4., kNan}).requires_grad_();
    const Tensor b = reals({2., kNan, 3., 5., kNan}).requires_grad_();
    (a.fmax(b) + 10 * a.fmin(b)).sum().backward();
    CHECK_SAME(a.grad(), reals({11., 11., 5.5, 10., 11.}));
    CHECK_SAME(b.grad(), reals({11., 11., 5.5, 1., 11.}));
  });
}

TEST_CASE("taking, scattering and rearranging have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 2});
  const Tensors scattered{reals({2.5, 9., 7.}), tensor({0, 1, 0, 1}), reals({1, 6, 4, 3})};
  // clang-format off
  check_ops({
      {"take", [](In x, In i) { return x.take(i); }, {m, tensor({{-1, 1, 1}})}, gives({{4, 2, 2}}), "TakeBackward0"},
      {"masked_scatter", [](In x, In mask, In y) { return x.masked_scatter(mask, y); },
       {m, tensor({false, true}), reals({7, 8, 9})}, gives({{1, 7}, {3, 8}}), "MaskedScatterBackward0",
       [](In x, In mask, In y) { return x.masked_scatter_(mask, y); }},
      {"sums", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "sum", false); }, scattered, gives({5, 9, 7}),
       "ScatterReduceBackward0"},
      {"means", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "mean"); }, scattered, gives({2.5, 6., 7.})},
      {"products", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "prod"); }, scattered, gives({10, 162, 7})},
      {"products with zeros", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "prod", false); },
       {scattered[0], scattered[1], reals({0, 6, 4, 3})}, gives({0, 18, 7})},
      {"maxima", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "amax"); }, scattered, gives({4, 9, 7}),
       "ScatterReduceBackward0", [](In x, In i, In y) { return x.scatter_reduce_(0, i, y, "amax"); }},
      {"minima", [](In x, In i, In y) { return x.scatter_reduce(0, i, y, "amin", false); }, scattered,
       gives({1, 3, 7})},
      {"repeats", [](In x, In n) { return x.repeat_interleave(n); }, {m, tensor({2, 0, 1, 0})}, gives({1, 1, 3})},
      {"rot90", [](In x) { return x.rot90(); }, {m}, gives({{2, 4}, {1, 3}}), "Rot90Backward0"},
      {"column_stack", [](In x) { return column_stack({x[0], x.fliplr()}); }, {m}, gives({{1, 2, 1}, {2, 4, 3}})},
      {"dstack", [](In x) { return dstack({x[0], x[1]})[0]; }, {m}, gives({{1, 3}, {2, 4}})},
      {"tensor_split", [](In x) { return x.tensor_split(2); }, {counting({5})}, gives_all({{1, 2, 3}, {4, 5}})},
      {"fill_diagonal_", [](In x) { return x.clone().fill_diagonal_(0); }, {m}, gives({{0, 2}, {3, 0}})},
      {"aminmax", [](In x) { const auto [low, high] = x.aminmax(1); return Tensors{low, high}; }, {m},
       gives_all({{1, 3}, {2, 4}}), "AminmaxBackward0"},
      {"nanmean", [](In x) { return x.masked_fill(x > 3.5, kNan).nanmean(1); }, {m}, gives({1.5, 3.})},
  });
  // clang-format on
  CHECK_SAME(m.index({where(m > 2)[0], where(m > 2)[1]}), reals({3, 4}));
}

TEST_CASE("a result goes to the caller's tensor, which can be resized") {
  const Tensor out = empty({0}, kFloat64);
  CHECK(mm_out(out, counting({2, 1}), counting({1, 2})).is_same(out));
  CHECK_SAME(out, reals({{1, 2}, {2, 4}}));
  CHECK_SAME(out.resize_({3}), reals({1, 2, 2}));
  CHECK_SAME(out.resize_({2, 4})[0], reals({1, 2, 2, 4}));
  CHECK_ERROR(out[0].resize_({9}), "resize_: cannot grow shape [4] to [9], because the memory is shared");
  CHECK_ERROR(out.requires_grad_().resize_({1}), "resize_: cannot resize a tensor that requires gradients");
}

TEST_CASE("arithmetic on numbers alone keeps all their digits, and still gives way to a tensor") {
  const Tensor beta = engine::number(0.999);
  const Tensor step = engine::number(3);
  const Tensor correction = sqrt(1 - pow(beta, step)) / (step / 7);
  CHECK_SAME(correction, reals(std::sqrt(1 - std::pow(0.999, 3)) / (3.0 / 7)), 1e-15);
  CHECK((correction * ones({})).dtype() == kFloat32);
  CHECK(((step + 1) * ones({}, kInt32)).dtype() == kInt32);
  CHECK((beta.to(kFloat64) * ones({})).dtype() == kFloat64);
  const Tensor chosen = where(tensor(true), 0.5, 1);
  CHECK(chosen.dtype() == kFloat32);
  CHECK(!engine::is_number(chosen));
}

TEST_CASE("an in-place op with a wider operand keeps its own node, and the precision of its gradient") {
  on_every_backend([] {
    const Tensor x = full({1}, 3.0, requires_grad());
    const Tensor divisor = reals({0.1}).requires_grad_();
    const Tensor y = x.clone().div_(divisor);
    CHECK(y.grad_fn()->name() == "DivBackward0");
    y.sum().backward();
    CHECK_SAME(x.grad(), full({1}, 10.0));
    CHECK_SAME(divisor.grad(), reals({-300}), 1e-15);
  });
}

TEST_CASE("a program that asks for a GPU gets one, or is told what is missing") {
  CHECK(ones({1}).to("cpu").get_device() == -1);
  if (cuda::is_available()) return void(ones({1}).cuda());
  CHECK((cuda::device_count() == 0 && !cuda::cudnn_is_available()));
  const std::string complaint = error_of([] { ones({1}).cuda(); });
  CHECK_CONTAINS(complaint, "to: the device cuda is not available: ");
  CHECK(std::ranges::any_of(std::array{"NVIDIA driver", "NVRTC", "CUDA"},
                            [&](const char* cause) { return complaint.find(cause) != std::string::npos; }));
  CHECK_ERROR(cuda::synchronize(), "is not available");
}

TEST_CASE("an op that is made of others is the one that its errors name") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(floor_divide(m, m.t()), "floor_divide: cannot broadcast");
  CHECK_ERROR(m.dist(m.t()), "dist: cannot broadcast");
  CHECK_ERROR(m.inner(m.to(kFloat32)), "inner: the dtypes float64 and float32 differ");
  CHECK_ERROR(cosine_similarity(m, m, 2), "cosine_similarity: dimension 2 is out of range");
  CHECK_ERROR(m.index_fill(0, tensor({2}), reals(1)), "index_fill: in dimension 0");
  CHECK_ERROR(l1_loss(tensor({1}), tensor({2})), "l1_loss: needs a floating-point tensor");
}

TEST_CASE("bad equations, shapes and options throw") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(einsum("ij,jk", {m, m}), "j has size 3 in one operand and 2 in another");
  CHECK_ERROR(einsum("ij,jk", {m}), "there are 2 operands, but 1 were given");
  CHECK_ERROR(einsum("ijk...", {m}), "does not fit shape [2, 3]");
  CHECK_ERROR(einsum("ii", {m}), "repeats a letter for sizes 2 and 3");
  CHECK_ERROR(einsum("ij->k", {m}), "the result's k is repeated, or is in no operand");
  CHECK_ERROR(einsum("i.j", {m}), "is not made of letters");
  CHECK_ERROR(tensordot(m, m, 0, 1), "tensordot: dimension 0 of [2, 3] does not match dimension 1 of [2, 3]");
  CHECK_ERROR(cross(m, m, 0), "size 3 in dimension 0");
  CHECK_ERROR(cdist(m, m.t()), "cdist: expected matrices");
  CHECK_ERROR(linalg_norm(m, 3), "linalg_matrix_norm: ord 3 is not available");
  CHECK_ERROR(m.take(tensor(6)), "take: ");
  CHECK_ERROR(m.gather(0, zeros({1, 1}, kInt64), true), "gather: there are no sparse gradients");
  CHECK_ERROR(m.scatter_reduce(0, zeros({1, 1}, kInt64), m, "max"), "scatter_reduce: \"max\" is not available");
  CHECK_ERROR(m.masked_scatter(m > 0, m[0]), "masked_scatter: the mask is true more often");
  CHECK_ERROR(m.repeat_interleave(tensor({1, 2}), 0, 4), "repeat_interleave: the counts do not add up to 4");
}

}  // namespace
}  // namespace astern::test
