// Special functions, sampling at a grid, CTC, statistics and sets.
#include <cmath>
#include <numbers>

#include "test/support/op_table.h"

namespace astern::test {
namespace {

namespace F = nn::functional;
using std::numbers::pi, std::numbers::sqrt2;

TEST_CASE("special functions", "[table]") {
  const Tensor x = reals({-12, -1.5, 0.004, 0.7, 16}), p = reals({0.02, 0.3, 0.6, 0.95});
  // clang-format off
  check_ops({
      {"sinc", [](In x) { return special::sinc(x); }, {x + 0.001}, each([](double x) { return std::sin(pi * x) / (pi * x); })},
      {"ndtr", [](In x) { return special::ndtr(x); }, {x}, each([](double x) { return std::erfc(-x / sqrt2) / 2; })},
      {"log_ndtr", [](In x) { return special::log_ndtr(x); }, {x}, each([](double x) { return std::log(std::erfc(-x / sqrt2) / 2); })},
      {"ndtri", [](In p) { return special::ndtri(p); }, {p}, [](In p) { return sqrt2 * (2 * p - 1).erfinv(); }},
      {"erfcx", [](In x) { return special::erfcx(x); }, {x.slice(0, 1)}, each([](double x) { return std::exp(x * x) * std::erfc(x); })},
      {"entr", [](In p) { return special::entr(p); }, {p}, each([](double p) { return -p * std::log(p); })},
      {"xlog1py", [](In x, In p) { return special::xlog1py(x, p); }, {p - 1, p}, each([](double x, double p) { return x * std::log1p(p); })},
      {"multigammaln", [](In x) { return special::multigammaln(x, 2); }, {p + 1},
       each([](double x) { return std::lgamma(x) + std::lgamma(x - 0.5) + std::log(pi) / 2; })},
  });
  // clang-format on
}

TEST_CASE("the normal distribution stays accurate far into its tail") {
  const Tensor p = reals({1e-300, 1e-40, 2e-10, 5e-11, 1e-3});
  CHECK_SAME(special::log_ndtr(special::ndtri(p)), p.log(), 1e-15);
  CHECK_SAME(special::ndtri(reals({0, 1, 2, 0.5})), reals({-INFINITY, INFINITY, NAN, 0.F}), 1e-16);
}

TEST_CASE("sampling at a grid", "[table]") {
  using Options = F::GridSampleFuncOptions;
  const Tensor image = counting({1, 1, 2, 3}), grid = reals({{{{0.25, 0.5}, {-1.4, -0.6}, {1.8, 0.2}}}});
  // clang-format off
  check_ops({
      {"zeros", [](In x, In g) { return F::grid_sample(x, g, Options().align_corners(true)); }, {image, grid}, gives({{{{4.5, 0.96, 0.96}}}})},
      {"border", [](In x, In g) { return F::grid_sample(x, g, Options().align_corners(true).padding_mode(kBorder)); }, {image, grid},
       gives({{{{4.5, 1.6, 4.8}}}})},
      {"reflection", [](In x, In g) { return F::grid_sample(x, g, Options().align_corners(true).padding_mode(kReflection)); }, {image, grid},
       gives({{{{4.5, 2., 4.}}}})},
      {"nearest", [](In x, In g) { return F::grid_sample(x, g, Options().mode(kNearest)); }, {image, grid}, gives({{{{5, 0, 0}}}})},
      {"cubic", [](In x, In map) { return F::grid_sample(x, F::affine_grid(map, {1, 2, 5, 7}), Options().mode(kBicubic).padding_mode(kBorder)); },
       {spread({1, 2, 2, 4}), eye(2, 3, kFloat64).unsqueeze(0)}, [](In x, In) { return upsample_bicubic2d(x, {5, 7}, false); }, {}, {}, kSkipSecondGradients},
      {"volumes", [](In x) { return F::grid_sample(x, F::affine_grid(eye(3, 4, x.options()).unsqueeze(0), {1, 1, 3, 4, 2}, true), Options().align_corners(true)); },
       {spread({1, 1, 2, 2, 3})}, [](In x) { return upsample_trilinear3d(x, {3, 4, 2}, true); }},
  });
  // clang-format on
}

TEST_CASE("CTC sums over the alignments", "[table]") {
  // Over three steps "11" has one alignment, and over two "2" has three.
  const auto expected = [](In x) {
    const Tensor a = x.softmax(2).select(1, 0), b = x.softmax(2).select(1, 1);
    return -stack({a[0][1] * a[1][0] * a[2][1], b[0][2] * (b[1][2] + b[1][0]) + b[0][0] * b[1][2], b[0][0] * 0 + 1})
                .log();
  };
  check_ops({{"ctc_loss",
              [](In x) {
                return ctc_loss(x.log_softmax(2), tensor({1, 1, 2, 1, 1}), {3, 2, 2}, {2, 1, 2}, 0, Reduction::None,
                                true);
              },
              {spread({3, 3, 3})},
              expected}});
}

TEST_CASE("CTC's module takes padded targets, and refuses bad lengths") {
  const Tensor x = zeros({2, 1, 2}).log_softmax(2);
  CHECK_SAME(nn::CTCLoss()(x, tensor({{1, 9}}), tensor({2}), tensor({1})), -tensor(0.75).log(), 1e-6);
  CHECK(ctc_loss(x, tensor({1, 1}), {2}, {2}).item<double>() == INFINITY);
  CHECK_ERROR(ctc_loss(x, tensor({1}), {3}, {1}), "do not fit 2 steps");
  CHECK_ERROR(ctc_loss(x, tensor({5}), {2}, {1}), "ctc_loss: in dimension 2");
}

TEST_CASE("covariances, sums of products and blocks", "[table]") {
  const Tensor x = reals({{0, 1, 5}, {2, 1, 0}}), row = reals({1, 2});
  // clang-format off
  check_ops({
      {"cov", [](In x) { return cov(x); }, {x}, gives({{7., -2.5}, {-2.5, 1.}})},
      {"weighted cov", [](In x) { return cov(x, 1, tensor({2, 1, 1}, x.device())); }, {x}, [](In x) { return cov(cat({x, x.slice(1, 0, 1)}, 1)); }},
      {"corrcoef", [](In x) { return corrcoef(x)[0][1]; }, {x}, gives(-2.5 / std::sqrt(7))},
      {"addr", [](In x, In a) { return addr(x, a, x[0], 2, 3); }, {x, row}, gives({{0, 5, 25}, {4, 8, 30}})},
      {"addbmm", [](In a) { return addbmm(a[0], a, a); }, {spread({3, 2, 2})}, [](In a) { return a[0] + a.bmm(a).sum(0); }},
      {"block_diag", [](In a) { return block_diag({a, a[1]}); }, {row}, gives({{1, 2, 0}, {0, 0, 2}})},
      {"scatter's reduce", [](In a) { return a.scatter(0, tensor({1, 1}, a.device()), 3, "multiply"); }, {row}, gives({1, 18})},
  });
  // clang-format on
}

TEST_CASE("sets of elements and of slices") {
  CHECK_SAME(isin(tensor({1.F, NAN, 3.F, INFINITY}), tensor({NAN, NAN, INFINITY, NAN, 1.F})),
             tensor({true, false, false, true}));
  const auto [rows, inverse, counts] = unique_dim(tensor({{2, 1, 5}, {1, 9, 9}, {2, 1, 4}, {2, 1, 5}}), 0);
  CHECK_SAME(rows, tensor({{1, 9, 9}, {2, 1, 4}, {2, 1, 5}}));
  CHECK_SAME(inverse, tensor({2, 0, 1, 2}));
  CHECK_SAME(counts, tensor({1, 1, 2}));
  CHECK_SAME(tril_indices(3, 2, -1), tensor({{1, 2, 2}, {0, 0, 1}}));
  CHECK_SAME(triu_indices(2, 2), tensor({{0, 0, 1}, {0, 1, 1}}));
}

}  // namespace
}  // namespace astern::test
