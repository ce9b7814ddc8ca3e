// Reductions, softmax and losses.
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

// The gradient of the sum of `op`'s first result must be `expected`, on every back end.
void check_gradient(const char* name, const OpFunction& op, const TensorData& input, const TensorData& expected) {
  INFO(name);
  on_every_backend([&] {
    const Tensor x = reals(input).requires_grad_();
    op({x})[0].sum().backward();
    CHECK_SAME(x.grad(), reals(expected), 1e-14);
  });
}

TEST_CASE("sums and products have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  // clang-format off
  check_ops({
      {"sum", [](In x) { return x.sum(); }, {m}, gives(21), "SumBackward0"},
      {"sum along", [](In x) { return x.sum(-1); }, {m}, gives({6, 15}), "SumBackward1"},
      {"sum, kept", [](In x) { return x.sum({0, 2}, true); }, {counting({2, 2, 2})},
       [](In /*x*/) { return reals({14, 22}).view({1, 2, 1}); }, "SumBackward1"},
      {"sum_to_size", [](In x) { return x.sum_to_size({3}); }, {m}, gives({5, 7, 9}), "ViewBackward0"},
      {"mean", [](In x) { return x.mean(); }, {m}, gives(3.5), "MeanBackward0"},
      {"mean along", [](In x) { return x.mean(0); }, {m}, gives({2.5, 3.5, 4.5}), "MeanBackward1"},
      {"prod", [](In x) { return x.prod(); }, {m}, gives(720), "ProdBackward0"},
      {"prod along, with zeros", [](In x) { return x.prod(1); }, {reals({{2, 3, 4}, {5, 0, 2}, {0, 3, 0}})},
       gives({24, 0, 0}), "ProdBackward1"},
      {"trace", [](In x) { return x.trace(); }, {m}, gives(6), "TraceBackward0"},
  });
  // clang-format on
}

TEST_CASE("extremes have the right values and derivatives", "[table]") {
  const Tensor m = reals({{3, -1, 2}, {0, 5, 4}});
  const Tensor v = reals({1, 1, 1});
  // clang-format off
  check_ops({
      {"max", [](In x) { return x.max(); }, {m}, gives(5), "MaxBackward1"},
      {"min", [](In x) { return x.min(); }, {m}, gives(-1), "MinBackward1"},
      {"amax", [](In x) { return x.amax(1); }, {m}, gives({3, 5}), "AmaxBackward0"},
      {"amin", [](In x) { return x.amin(0, true); }, {m}, gives({{0, -1, 2}}), "AminBackward0"},
      {"max along", [](In x) { return both(x.max(1)); }, {m}, gives_all({{3, 5}, {0, 1}}), "MaxBackward0"},
      {"min along", [](In x) { return both(x.min(0)); }, {m}, gives_all({{0, -1, 2}, {1, 0, 0}}), "MinBackward0"},
      {"max of two", [](In x, In y) { return max(x, y); }, {m, v}, gives({{3, 1, 2}, {1, 5, 4}}), "MaximumBackward0"},
      {"min of two", [](In x, In y) { return min(x, y); }, {m, v}, gives({{1, -1, 1}, {0, 1, 1}}), "MinimumBackward0"},
      {"argmax", [](In x) { return x.argmax(); }, {m}, gives(4), "", {}, kSkipGradients},
      {"argmin", [](In x) { return x.argmin(1); }, {m}, gives({1, 0}), "", {}, kSkipGradients},
      {"any", [](In x) { return (x > 4).any(1); }, {m}, gives({0, 1}), "", {}, kSkipGradients},
      {"all", [](In x) { return x.all(1); }, {m}, gives({1, 0}), "", {}, kSkipGradients},
      {"all of no dimension", [](In x) { return x.all(IntArrayRef()); }, {m}, gives({{1, 1, 1}, {0, 1, 1}}), "", {},
       kSkipGradients},
      {"count_nonzero", [](In x) { return x.count_nonzero(); }, {m}, gives(5), "", {}, kSkipGradients},
  });
  // clang-format on
}

TEST_CASE("spreads and norms have the right values and derivatives", "[table]") {
  const Tensor m = reals({{1, 2, 6}, {0, 3, 6}});
  const Tensor v = reals({3, -4});
  const Tensor rows = reals({{3, -4}, {-12, 5}});
  // clang-format off
  check_ops({
      {"var", [](In x) { return x.var(); }, {m}, gives(6.4), "VarBackward0"},
      {"var with a correction", [](In x) { return x.var(1, Scalar(2)); }, {m}, gives({14, 18}), "VarBackward0"},
      {"std", [](In x) { return x.std(1); }, {m}, gives({std::sqrt(7), 3.0}), "StdBackward0"},
      {"biased std", [](In x) { return x.std(false); }, {v}, gives(3.5), "StdBackward0"},
      {"var_mean", [](In x) { return both(var_mean(x, 1)); }, {m}, gives_all({{7, 9}, {3, 3}}), "VarMeanBackward0"},
      {"std_mean", [](In x) { return both(std_mean(x, 1, false)); }, {rows}, gives_all({{3.5, 8.5}, {-0.5, -3.5}}),
       "StdMeanBackward0"},
      {"norm", [](In x) { return x.norm(); }, {v}, gives(5), "NormBackward0"},
      {"norm along", [](In x) { return x.norm(2, 1); }, {rows}, gives({5, 13}), "NormBackward1"},
      {"1-norm", [](In x) { return x.norm(1, 0, true); }, {rows}, gives({{15, 9}}), "NormBackward1"},
      {"3-norm", [](In x) { return x.norm(3); }, {v}, gives(std::cbrt(91)), "NormBackward0"},
      {"negative norm", [](In x) { return x.norm(-1); }, {v}, gives(12.0 / 7), "NormBackward0"},
      {"infinite norm", [](In x) { return x.norm(kInf, 1); }, {rows}, gives({4, 12}), "NormBackward1"},
      {"least norm", [](In x) { return x.norm(-kInf); }, {rows}, gives(3), "NormBackward0"},
      {"0-norm", [](In x) { return x.norm(0); }, {rows}, gives(4), "NormBackward0"},
      {"norm in a dtype", [](In x) { return x.norm(2, x.dtype()); }, {v}, gives(5), "NormBackward2"},
      {"dist", [](In x, In y) { return x.dist(y); }, {reals({4, -3}), reals(1)}, gives(5), "DistBackward0"},
  });
  // clang-format on
}

TEST_CASE("softmax and its kin have the right values and derivatives", "[table]") {
  const Tensor x = spread({2, 3});
  // clang-format off
  check_ops({
      {"softmax", [](In x) { return x.softmax(-1); }, {x}, [](In x) { return x.exp() / x.exp().sum(1, true); },
       "SoftmaxBackward0"},
      {"log_softmax", [](In x) { return x.log_softmax(0); }, {x}, [](In x) { return x - x.exp().sum(0).log(); },
       "LogSoftmaxBackward0"},
      {"logsumexp", [](In x) { return x.logsumexp(1); }, {x}, [](In x) { return x.exp().sum(1).log(); },
       "LogsumexpBackward0"},
  });
  // clang-format on
}

TEST_CASE("losses have the right values and derivatives", "[table]") {
  const Tensor m = counting({2, 3});
  const Tensor x = spread({2, 3});
  const Tensor labels = tensor({2, 0});
  static constexpr auto weights = [](In x) { return tensor({1, 2, 3}, x.options()); };
  static constexpr auto logs = [](In x) { return x - x.exp().sum(1, true).log(); };
  // clang-format off
  check_ops({
      {"mse_loss", [](In x, In y) { return mse_loss(x, y); }, {m, reals({1, 1, 2})}, gives(43.0 / 6),
       "MseLossBackward0"},
      {"summed mse_loss", [](In x, In y) { return mse_loss(x, y, Reduction::Sum); }, {reals({1, 1, 2}), m}, gives(43),
       "MseLossBackward0"},
      {"each mse_loss", [](In x, In y) { return mse_loss(x, y, Reduction::None); }, {m, x},
       each([](double x, double y) { return (x - y) * (x - y); }), "MseLossBackward0"},
      {"nll_loss", [](In x, In y) { return nll_loss(x, y); }, {m, labels}, gives(-3.5), "NllLossBackward0"},
      {"nll_loss of one sample", [](In x, In y) { return nll_loss(x, y); }, {m[1], labels[0]}, gives(-6),
       "NllLossBackward0"},
      {"weighted nll_loss", [](In x, In y) { return nll_loss(x, y, weights(x)); }, {m, labels}, gives(-13.0 / 4),
       "NllLossBackward0"},
      {"ignoring nll_loss", [](In x, In y) { return nll_loss(x, y, weights(x), Reduction::None, 0); }, {m, labels},
       gives({-9, 0}), "NllLossBackward0"},
      {"nll_loss_nd", [](In x, In y) { return nll_loss_nd(x, y, {}, Reduction::Sum); },
       {counting({1, 3, 2}), labels.unsqueeze(0)}, gives(-7), "NllLoss2DBackward0"},
      {"cross_entropy", [](In x, In y) { return cross_entropy_loss(x, y); }, {x, labels},
       [](In x) { return -(logs(x)[0][2] + logs(x)[1][0]) / 2; }, "NllLossBackward0"},
      {"smoothed cross_entropy",
       [](In x, In y) { return cross_entropy_loss(x, y, weights(x), Reduction::Mean, 0, 0.3); },
       {x, labels}, [](In x) { return -(logs(x)[0] * weights(x) * reals({0.1, 0.1, 0.8})).sum() / 3; }, "AddBackward0"},
      {"cross_entropy with probabilities", [](In x, In y) { return cross_entropy_loss(x, y, weights(x)); },
       {x, spread({2, 3}, 0, 1, 1)}, [](In x, In y) { return -(logs(x) * y * weights(x)).sum() / 2; }, "DivBackward1"},
  });
  // clang-format on
}

TEST_CASE("ties, kinks and NaN get LibTorch's gradients") {
  // clang-format off
  check_gradient("max shares", [](In x) { return x.max(); }, {2, 1, 2}, {0.5, 0.0, 0.5});
  check_gradient("amin shares", [](In x) { return x.amin(0); }, {1, 1, 2}, {0.5, 0.5, 0.0});
  check_gradient("max along picks the first", [](In x) { return both(x.max(0)); }, {1, 2, 2}, {0, 1, 0});
  check_gradient("NaNs share max", [](In x) { return x.max(); }, {kNan, 1.0, kNan}, {0.5, 0.0, 0.5});
  check_gradient("the first NaN gets min along", [](In x) { return both(x.min(0)); }, {1.0, kNan, kNan}, {0, 1, 0});
  check_gradient("NaN spoils amax", [](In x) { return x.amax(0); }, {kNan, 1.0}, {kNan, kNan});
  check_gradient("norm of zeros", [](In x) { return x.norm(); }, {0, 0}, {0, 0});
  check_gradient("root norm at a zero", [](In x) { return x.norm(0.5); }, {0, 4}, {0, 1});
  check_gradient("NaN spoils a norm", [](In x) { return x.norm(3); }, {0.0, kNan}, {kNan, kNan});
  check_gradient("infinite norm shares", [](In x) { return x.norm(kInf); }, {-2, 1, 2}, {-0.5, 0.0, 0.5});
  check_gradient("std of equals", [](In x) { return x.std(); }, {3, 3}, {0, 0});
  check_gradient("a masked score", [](In x) { return x.softmax(0)[1]; }, {-kInf, 0.0, 0.0}, {0.0, 0.25, -0.25});
  check_gradient("no label counts", [](In x) { return nll_loss(x, tensor(-100)); }, {1, 2}, {0, 0});
  // clang-format on
}

TEST_CASE("NaN, infinities and signed zeros pass through reductions as in LibTorch") {
  const Tensor x = reals({{1.0, kNan, kInf, kNan}, {-kInf, -kInf, -kInf, -kInf}, {-1.0, -0.0, 0.0, -2.0}});
  CHECK_SAME(x.argmax(1), tensor({1, 0, 1}));
  CHECK_SAME(x.argmin(1), tensor({1, 0, 3}));
  CHECK_SAME(x.argmax(), tensor(1));
  CHECK_SAME(std::get<0>(x.max(1)), reals({kNan, -kInf, -0.0}));
  CHECK_SAME(x.slice(0, 0, 2).logsumexp(1), reals({kNan, -kInf}));
  CHECK_SAME(reals({kInf, 0.0}).logsumexp(0), reals(kInf));
  CHECK_SAME(x[1].softmax(0), full({4}, kNan, kFloat64));
  CHECK_SAME(nll_loss(x, tensor({0, -100, 0}), {}, Reduction::None), reals({-1, 0, 1}));
}

TEST_CASE("reductions stay accurate for many, large or distant elements") {
  const int threads = get_num_threads();
  set_num_threads(1);
  CHECK(ones({1 << 25}).sum().item<float>() == 33554432);
  set_num_threads(threads);
  CHECK_SAME(tensor({1000.0, 1000.0}).softmax(0), tensor({0.5, 0.5}));
  CHECK_SAME(tensor({1000.0, 0.0}).log_softmax(0), tensor({0.0, -1000.0}));
  CHECK_SAME((tensor({1.0, 2.0, 3.0}) + 1e6).var(), tensor(1.0));
}

TEST_CASE("reductions give LibTorch's dtypes") {
  const Tensor bytes = tensor({200, 100}, kUInt8);
  CHECK_SAME(bytes.sum(), tensor(300));
  CHECK_SAME(bytes.prod(), tensor(20000));
  CHECK_SAME(bytes.sum(kUInt8), tensor(44, kUInt8));
  CHECK_SAME(bytes.mean(kFloat64), reals(150));
  CHECK_SAME(bytes.max(), tensor(200, kUInt8));
  CHECK_SAME(bytes.any(), tensor(1, kUInt8));
  CHECK_SAME(tensor({true, true}).sum(), tensor(2));
  CHECK(bytes.logsumexp(0).dtype() == kFloat32);
  CHECK(bytes.softmax(0, kFloat64).dtype() == kFloat64);
  CHECK_SAME(mse_loss(tensor({true, false}), reals({3, 0})), reals(2));

  const Tensor narrow = ones({2}).requires_grad_();
  narrow.sum(kFloat64).backward();
  CHECK_SAME(narrow.grad(), ones({2}));
}

TEST_CASE("reductions take empty and 0-dim tensors") {
  const Tensor none = empty({2, 0}, kFloat64);
  CHECK_SAME(none.sum(1), reals({0, 0}));
  CHECK_SAME(none.prod(), reals(1));
  CHECK_SAME(none.mean(), reals(kNan));
  CHECK_SAME(none.var(), reals(kNan));
  CHECK_SAME(none.logsumexp(1), reals({-kInf, -kInf}));
  CHECK_SAME(none.all(), tensor(true));
  CHECK_SAME(none.amax(0), none[0]);
  CHECK_SAME(none.softmax(1), none);
  CHECK_SAME(cross_entropy_loss(none, none), reals(kNan));

  const Tensor one = reals(7);
  CHECK_SAME(one.sum(0).mean(-1).prod(0).amax(0), one);
  CHECK_SAME(one.argmax(0), tensor(0));
  CHECK_SAME(one.softmax(0), reals(1));
}

TEST_CASE("a reduction or loss that does not fit names the real shapes") {
  const Tensor m = counting({2, 3});
  CHECK_ERROR(m.sum(2), "sum: dimension 2 is out of range for shape [2, 3]");
  CHECK_ERROR(m.mean({1, -1}), "mean: dimension 1 of shape [2, 3] appears twice in [1, -1]");
  CHECK_ERROR(m.softmax(-3), "softmax: dimension -3 is out of range for shape [2, 3]");
  CHECK_ERROR(m.sum_to_size({2}), "sum_to_size: [2] does not broadcast to the tensor's shape [2, 3]");
  CHECK_ERROR(empty({2, 0}).argmax(1), "argmax: there are no elements to choose from");
  CHECK_ERROR(empty({2, 0}).max(), "a reduced dimension of shape [2, 0] is empty");
  CHECK_ERROR(tensor({1}).mean(), "mean: needs a floating-point tensor, but got int64");
  CHECK_ERROR(tensor({true}).argmax(), "argmax: does not take bools");
  CHECK_ERROR(m.norm(2, kFloat32), "norm: cannot narrow float64 to float32");
  CHECK_ERROR(mse_loss(m, m.t()), "mse_loss: cannot broadcast [2, 3] with [3, 2]");
  CHECK_ERROR(mse_loss(m, m, 7), "mse_loss: the reduction 7 is not");
  CHECK_ERROR(nll_loss(m, tensor({0, 1, 2})), "an input of shape [2, 3] needs labels of shape [2], but got [3]");
  CHECK_ERROR(nll_loss(m, tensor({0, -1})), "nll_loss: in dimension 1 of shape [2, 3], index -1 is out of range");
  CHECK_ERROR(cross_entropy_loss(m, tensor({0, 3})), "cross_entropy: in dimension 1 of shape [2, 3], index 3 is out");
  CHECK_ERROR(cross_entropy_loss(m, reals({0, 1})), "cross_entropy: class labels must be int64, but are float64");
  CHECK_ERROR(nll_loss(m, tensor({0, 1}), reals({1, 1})), "weights of shape [3], but got float64 of shape [2]");
  CHECK_ERROR(nll_loss(m, tensor({0, 1}), counting({3}).requires_grad_()), "no gradient for the class weights");
}

}  // namespace
}  // namespace astern::test
