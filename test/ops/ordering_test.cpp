// Sorting, scans, counting and sampling by weight.
#include <cmath>
#include <limits>
#include <tuple>

#include "test/support/backends.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensors both(const std::tuple<Tensor, Tensor>& pair) { return {std::get<0>(pair), std::get<1>(pair)}; }

void check_pair(const std::tuple<Tensor, Tensor>& pair, const TensorData& values, const TensorData& indices) {
  CHECK_SAME(std::get<0>(pair), reals(values));
  CHECK_SAME(std::get<1>(pair), tensor(indices));
}

TEST_CASE("ops that choose by rank have the right values and derivatives", "[table]") {
  const Tensor m = reals({{3, -1, 2}, {0, 5, 4}});
  // clang-format off
  check_ops({
      {"sort", [](In x) { return both(x.sort()); }, {m},
       gives_all({{{-1, 2, 3}, {0, 4, 5}}, {{1, 2, 0}, {0, 2, 1}}}), "SortBackward0"},
      {"sort down columns", [](In x) { return both(x.sort(optional(true), 0, true)); }, {m},
       gives_all({{{3, 5, 4}, {0, -1, 2}}, {{0, 1, 1}, {1, 0, 0}}}), "SortBackward1"},
      {"argsort", [](In x) { return x.argsort(0); }, {m}, gives({{1, 0, 0}, {0, 1, 1}}), "", {}, kSkipGradients},
      {"topk", [](In x) { return both(x.topk(2)); }, {m}, gives_all({{{3, 2}, {5, 4}}, {{0, 2}, {1, 2}}}),
       "TopkBackward0"},
      {"kthvalue", [](In x) { return both(x.kthvalue(3)); }, {m}, gives_all({{3, 5}, {0, 1}}), "KthvalueBackward0"},
      {"median", [](In x) { return x.median(); }, {m}, gives(2), "MedianBackward0"},
      {"median along", [](In x) { return both(x.median(0)); }, {m}, gives_all({{0, -1, 2}, {1, 0, 0}}),
       "MedianBackward1"},
      {"mode", [](In x) { return both(x.mode()); }, {m}, gives_all({{-1, 0}, {1, 0}}), "ModeBackward0"},
      {"quantile", [](In x) { return x.quantile(0.25, 1); }, {m}, gives({0.5, 2})},
      {"quantiles", [](In x) { return x.quantile(tensor({0.1, 0.9}, x.options()), nullopt, true, "higher"); }, {m},
       [](In /*x*/) { return reals({0, 5}).view({2, 1, 1}); }},
  });
  // clang-format on
}

TEST_CASE("NaN sorts above everything, and ties keep their order in both directions") {
  const Tensor x = reals({1., kNan, 0., kInf, -0., -kNan, 1., -kInf});
  check_pair(x.sort(), {-kInf, 0., -0., 1., 1., kInf, kNan, kNan}, {7, 2, 4, 0, 6, 3, 1, 5});
  check_pair(x.sort(0, true), {kNan, kNan, kInf, 1., 1., 0., -0., -kInf}, {1, 5, 3, 0, 6, 2, 4, 7});
  check_pair(x.topk(3, 0, false), {-kInf, 0., -0.}, {7, 2, 4});
  check_pair(x.median(0), kNan, 1);
  check_pair(reals({2, 7, 2, 7, 9}).mode(), 2, 2);
  CHECK_SAME(x.quantile(0.), reals(kNan));
  CHECK_SAME(tensor({INT64_MAX, INT64_MIN, INT64_MAX - 1}).argsort(0, true), tensor({0, 2, 1}));
  CHECK_SAME(tensor({true, false, true}).argsort(), tensor({1, 0, 2}));
}

TEST_CASE("sorting keeps the memory order, and takes tensors with no dimensions or no elements") {
  const auto [values, indices] = counting({2, 3}).t().sort();
  CHECK(values.strides() == IntArrayRef{1, 3});
  CHECK(indices.strides() == IntArrayRef{1, 3});
  check_pair(reals(4).sort(), 4, 0);
  check_pair(reals(4).cummax(0), 4, 0);
  CHECK(std::get<1>(zeros({0, 3}).topk(2)).sizes() == IntArrayRef{0, 2});
  CHECK(zeros({2, 0}).cumsum(1).sizes() == IntArrayRef{2, 0});
  CHECK_SAME(zeros({0}, kFloat64).median(), reals(kNan));
}

TEST_CASE("scans have the right values and derivatives, at zeros too", "[table]") {
  const Tensor m = reals({{3, -1, 4}, {1, 5, 2}});
  // clang-format off
  check_ops({
      {"cumsum", [](In x) { return x.cumsum(1); }, {m}, gives({{3, 2, 6}, {1, 6, 8}}), "CumsumBackward0",
       [](In x) { return x.cumsum_(1); }},
      {"cumprod", [](In x) { return x.cumprod(0); }, {reals({{2, 3}, {0, 4}, {5, 0}, {0, 2}})},
       gives({{2, 3}, {0, 12}, {0, 0}, {0, 0}}), "CumprodBackward0", [](In x) { return x.cumprod_(0); }},
      {"cummax", [](In x) { return both(x.cummax(1)); }, {m},
       gives_all({{{3, 3, 4}, {1, 5, 5}}, {{0, 0, 2}, {0, 1, 1}}}), "CummaxBackward0"},
      {"cummin", [](In x) { return both(x.cummin(0)); }, {m},
       gives_all({{{3, -1, 4}, {1, -1, 2}}, {{0, 0, 0}, {1, 0, 1}}}), "CumminBackward0"},
      {"logcumsumexp", [](In x) { return x.logcumsumexp(1); }, {m}, [](In x) { return x.exp().cumsum(1).log(); },
       "LogcumsumexpBackward0"},
      {"diff", [](In x) { return x.diff(2, 1, x.slice(1, 2)); }, {m}, gives({{-3, 9}, {5, -7}}), "SubBackward0"},
  });
  // clang-format on
}

TEST_CASE("scans promote, wrap and stay accurate") {
  CHECK_SAME(tensor({true, true}).cumsum(0), tensor({1, 2}));
  CHECK_SAME(tensor({200, 100}).cumsum(0, kUInt8), tensor({200, 44}, kUInt8));
  CHECK(tensor({0x1p24, 1., 1.}, kFloat32).cumsum(0)[2].item<double>() == 0x1p24 + 2);
  check_pair(reals({1., 1., kNan, 9.}).cummax(0), {1., 1., kNan, kNan}, {0, 1, 2, 2});
  CHECK_SAME(reals({-kInf, -2000., 1000., 1000., kInf}).logcumsumexp(0),
             reals({-kInf, -2000., 1000., 1000 + std::log(2), kInf}), 1e-15);
  CHECK_SAME(tensor({true, true, false}).diff(), tensor({false, true}));
}

TEST_CASE("searching finds either end of a run of equals") {
  const Tensor sorted = reals({1, 3, 3, 5, 8});
  const Tensor values = reals({{0., 3., 4.}, {8., 9., kNan}});
  CHECK_SAME(searchsorted(sorted, values), tensor({{0, 1, 3}, {4, 5, 5}}));
  CHECK_SAME(bucketize(values, sorted, true, true), tensor({{0, 3, 3}, {5, 5, 5}}, kInt32));
  CHECK_SAME(searchsorted(tensor({{1, 2}, {5, 9}}), values, false, false, "right"), tensor({{0, 2, 2}, {1, 2, 2}}));
  CHECK_SAME(searchsorted(tensor({8, 1, 3}), 3.5, false, false, nullopt, tensor({1, 2, 0})), tensor(2));
  CHECK_SAME(searchsorted(zeros({0}), values), zeros({2, 3}, kInt64));
}

TEST_CASE("counting gives each bin and each run its share") {
  const Tensor x = tensor({3, 1, 1, 3, 0});
  CHECK_SAME(x.bincount(), tensor({1, 2, 0, 2}));
  CHECK_SAME(x.bincount(counting({5}), 5), reals({5, 5, 0, 5, 0}));
  CHECK_SAME(x.to(kFloat64).histc(3), reals({1, 2, 2}));
  CHECK_SAME(reals({-1., 0., 1., 2., kNan}).histc(2, 0, 2), reals({1, 2}));
  const auto [values, inverse, counts] = _unique2(x, true, true, true);
  CHECK_SAME(cat({values, inverse, counts}), tensor({0, 1, 3, 2, 1, 1, 2, 0, 1, 2, 2}));
  const auto [runs, nothing, lengths] = unique_consecutive(x, false, true);
  CHECK_SAME(cat({runs, nothing, lengths}), tensor({3, 1, 3, 0, 1, 2, 1, 1}));
}

TEST_CASE("multinomial draws in proportion to the weights, and never what has none") {
  const Generator generator(7);
  const Tensor weights = reals({0., 1., -0., 3., 4., 0.});
  const auto shares = [](In draws) { return draws.bincount(nullopt, 6).to(kFloat64) / draws.numel(); };
  const Tensor replaced = shares(weights.multinomial(20000, true, generator));
  CHECK_SAME(replaced, weights / 8, 0.01);
  CHECK_SAME(replaced > 0, weights > 0);

  const Tensor orders = weights.expand({20000, 6}).multinomial(3, false, generator);
  CHECK_SAME(shares(orders.select(1, 0)), weights / 8, 0.01);
  CHECK_SAME(std::get<0>(orders.sort()), tensor({1, 3, 4}).expand({20000, 3}));
}

TEST_CASE("bad ranks, bins and weights throw") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(m.topk(4), "topk: k is 4, but must be from 0 to 3 for dimension 1 of shape [2, 3]");
  CHECK_ERROR(m.kthvalue(0), "kthvalue: k is 0");
  CHECK_ERROR(m.sort(2), "sort: ");
  CHECK_ERROR(zeros({2, 0}).median(1), "median: there are no elements");
  CHECK_ERROR(m.quantile(1.5), "quantile: q must be between 0 and 1");
  CHECK_ERROR(m.quantile(0.5, 0, false, "cubic"), "quantile: interpolation");
  CHECK_ERROR(m.cumsum(0, kBool), "cumsum: cannot be computed in bool");
  CHECK_ERROR(searchsorted(m, m.t()), "searchsorted: cannot search shape [2, 3] for values of shape [3, 2]");
  CHECK_ERROR(searchsorted(m, m, false, true, "left"), "searchsorted: side");
  CHECK_ERROR(tensor({1, -1}).bincount(), "bincount: an element is negative");
  CHECK_ERROR(m.histc(2, 1, 0), "histc: [1, 0] is not a finite range");
  CHECK_ERROR(m.multinomial(4), "multinomial: cannot draw 4 samples without replacement from shape [2, 3]");
  for (const double weight : {0., -1., kNan, kInf}) {
    CHECK_ERROR(reals({{1., 1.}, {0., weight}}).multinomial(1), "multinomial: the weights must be");
  }
}

}  // namespace
}  // namespace astern::test
