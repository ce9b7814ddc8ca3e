#include "test/support/autograd.h"

namespace astern::test {
namespace {

using List = const Tensors&;

// Dense, permuted, strided, 0-dim, empty and long, in two dtypes. Every value lies between 0.1 and 0.9.
Tensors mixed(int variant) {
  const auto make = [&](IntArrayRef sizes) { return spread(sizes, 0.1, 0.9, variant); };
  return {make({3}),
          make({2, 5}).to(kFloat32),
          make({37}),
          make({4, 3}).t(),
          make({4, 2}).select(1, 1),
          make({}),
          empty({0}, kFloat64),
          make({1}).to(kFloat32),
          linspace(0.1, 0.8, 70'001).add_(0.01 * variant)};
}

const std::vector<Scalar> kScalars{0.5, 2, -1.5, 0.25, 3, 0.75, 1, 2.0, 0.125};

struct Row {
  const char* name;
  Tensors (*compute)(List x, List y, List z);
  void (*update)(List x, List y, List z);
  Tensor (*single)(In x, In y, In z, const Scalar& own);
};

#define ROW(name, single, ...)                                                                                      \
  Row {                                                                                                             \
    #name "(" #__VA_ARGS__ ")",                                                                                     \
        [](List x, [[maybe_unused]] List y, [[maybe_unused]] List z) { return _foreach_##name(__VA_ARGS__); },      \
        [](List x, [[maybe_unused]] List y, [[maybe_unused]] List z) { _foreach_##name##_(__VA_ARGS__); },          \
        [](In x, [[maybe_unused]] In y, [[maybe_unused]] In z, [[maybe_unused]] const Scalar& s) { return single; } \
  }
#define UNARY(name) ROW(name, x.name(), x)

// clang-format off
const Row kRows[] = {
    UNARY(abs), UNARY(acos), UNARY(asin), UNARY(atan), UNARY(ceil), UNARY(cos), UNARY(cosh), UNARY(erf), UNARY(exp),
    UNARY(exp2), UNARY(expm1), UNARY(floor), UNARY(frac), UNARY(log), UNARY(log10), UNARY(log1p), UNARY(log2), UNARY(neg),
    UNARY(reciprocal), UNARY(round), UNARY(rsqrt), UNARY(sigmoid), UNARY(sign), UNARY(sin), UNARY(sinh), UNARY(sqrt),
    UNARY(square), UNARY(tan), UNARY(tanh), UNARY(trunc),
    ROW(add, x + y, x, y), ROW(add, x.add(y, 0.3), x, y, 0.3), ROW(add, x + 2, x, 2), ROW(add, x + s, x, kScalars),
    ROW(add, x.add(reals(4.0), 3), x, reals(4.0), 3),
    ROW(sub, x.sub(y, 0.3), x, y, 0.3), ROW(sub, x - 0.1, x, 0.1), ROW(sub, x - s, x, kScalars),
    ROW(mul, x * y, x, y), ROW(mul, x * 0.1, x, 0.1), ROW(mul, x * s, x, kScalars), ROW(mul, x * reals(3.0), x, reals(3.0)),
    ROW(div, x / y, x, y), ROW(div, x / 3, x, 3), ROW(div, x / s, x, kScalars),
    ROW(pow, x.pow(y), x, y), ROW(pow, x.pow(2), x, 2), ROW(pow, x.pow(s), x, kScalars),
    ROW(clamp_min, x.clamp_min(y), x, y), ROW(clamp_min, x.clamp_min(0.4), x, 0.4),
    ROW(clamp_max, x.clamp_max(s), x, kScalars), ROW(maximum, maximum(x, y), x, y), ROW(minimum, x.clamp_max(0.4), x, 0.4),
    ROW(addcmul, x.addcmul(y, z, 0.3), x, y, z, 0.3), ROW(addcmul, x.addcmul(y, z, s), x, y, z, kScalars),
    ROW(addcdiv, x.addcdiv(y, z), x, y, z), ROW(addcdiv, x.addcdiv(y, z, 2), x, y, z, full({9}, 2.0)),
    ROW(lerp, x.lerp(y, z), x, y, z), ROW(lerp, x.lerp(y, 0.7), x, y, 0.7), ROW(lerp, x.lerp(y, s), x, y, kScalars),
};
// clang-format on

TEST_CASE("each foreach op gives what its single-tensor op does, and bumps every version in place") {
  const Tensors y = mixed(1), z = mixed(2);
  for (const Row& row : kRows) {
    const Tensors x = mixed(0), results = row.compute(x, y, z), changed = mixed(0);
    std::vector<int64_t> versions;
    for (const Tensor& tensor : changed) versions.push_back(tensor._version());
    row.update(changed, y, z);
    REQUIRE(results.size() == x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      CAPTURE(row.name, i);
      const Tensor expected = row.single(x[i], y[i], z[i], kScalars[i]);
      CHECK((results[i].dtype() == expected.dtype() && equal(results[i], expected)));
      CHECK(results[i].strides() == expected.strides());
      CHECK(equal(changed[i], expected));
      CHECK(changed[i]._version() == versions[i] + 1);
    }
  }
}

BACKWARD_TEST("foreach ops have their single-tensor ops' derivatives, in place too") {
  const auto leaves = [](int variant) {
    Tensors list;
    for (size_t i = 0; i < kScalars.size(); ++i) list.push_back(spread({2}, 0.1, 0.9, variant).requires_grad_());
    return list;
  };
  const Tensors x = leaves(0), y = leaves(1), z = leaves(2), wanted{x[2], y[2], z[2]};
  const auto gradients = [&](In result) { return autograd::grad({result.sum()}, wanted, {}, false, false, true); };
  for (const Row& row : kRows) {
    const Tensors expected = gradients(row.single(x[2], y[2], z[2], kScalars[2])), copies = _foreach_mul(x, 1);
    row.update(copies, y, z);
    for (const Tensor& result : {row.compute(x, y, z)[2], copies[2]}) {
      const Tensors found = gradients(result);
      for (size_t i = 0; i < found.size(); ++i) {
        CAPTURE(row.name, i);
        REQUIRE(found[i].defined() == expected[i].defined());
        if (found[i].defined()) CHECK_SAME(found[i], expected[i], 1e-14);
      }
    }
  }
}

TEST_CASE("foreach norms, maxima, copies and zeros are the single-tensor ones") {
  Tensors x = mixed(0);
  x.erase(x.begin() + 6);
  const Tensors two = _foreach_norm(x), one = _foreach_norm(x, 1, kFloat64), most = _foreach_max(x),
                powers = _foreach_pow(2, x), targets = _foreach_neg(x);
  _foreach_copy_(targets, x);
  for (size_t i = 0; i < x.size(); ++i) {
    CHECK_SAME(two[i], x[i].norm());
    CHECK_SAME(one[i], x[i].norm(1, kFloat64));
    CHECK_SAME(most[i], x[i].max());
    CHECK(equal(powers[i], pow(2, x[i])));
    CHECK(equal(targets[i], x[i]));
  }
  targets[0].fill_(NAN);
  _foreach_zero_(targets);
  for (const Tensor& target : targets) CHECK(equal(target, zeros_like(target)));
}

TEST_CASE("foreach ops promote each tensor of a list as the single-tensor op does") {
  const Tensors x{arange(3), arange(3, kInt32), ones({2}, kBool), ones({2})};
  const Tensors sums = _foreach_add(x, 0.5), products = _foreach_mul(x, x), roots = _foreach_sqrt(x);
  for (size_t i = 0; i < x.size(); ++i) {
    CHECK_SAME(sums[i], x[i] + 0.5);
    CHECK_SAME(products[i], x[i] * x[i]);
    CHECK_SAME(roots[i], x[i].sqrt());
  }
  const Tensors mixed_pair = _foreach_add(Tensors{reals({1})}, Tensors{tensor({0.1F})}, 3.0);
  CHECK_SAME(mixed_pair[0], reals({1}).add(tensor({0.1F}), 3.0));
}

TEST_CASE("dense tensors of one dtype share a launch, in foreach ops, clipping and optimisers") {
  Tensors x;
  for (int64_t i = 1; i <= 5; ++i) {
    x.push_back(ones({i, 2}, i % 2 == 0 ? kFloat64 : kFloat32).requires_grad_());
    x.back().mutable_grad() = ones_like(x.back());
  }
  optim::Adam adam(x);
  optim::SGD sgd(x, optim::SGDOptions(0.1).momentum(0.9));
  const std::vector<std::function<void()>> actions{[&] { _foreach_add_(x, 0.5); },
                                                   [&] { _foreach_addcmul(x, x, x, {1, 2, 3, 4, 5}); },
                                                   [&] { _foreach_exp(x); },
                                                   [&] { _foreach_norm(x); },
                                                   [&] { adam.step(); },
                                                   [&] { sgd.step(); },
                                                   [&] { nn::utils::clip_grad_value_(x, 0.5); }};
  const NoGradGuard no_grad;
  for (size_t i = 0; i < actions.size(); ++i) {
    CAPTURE(i);
    const LogCapture log;
    set_log_channels("kernels");
    actions[i]();
    set_log_channels("");
    CHECK_CONTAINS(log.text(), "one launch for 3 tensors");
    CHECK_CONTAINS(log.text(), "one launch for 2 tensors");
  }
}

TEST_CASE("many short tensors give the same bits on any number of threads") {
  Tensors x;
  for (int64_t i = 1; i <= 300; ++i) x.push_back(linspace(0, 1, 17 * i));
  const Tensors results = _foreach_tanh(x), norms = _foreach_norm(x);
  for (size_t i = 0; i < x.size(); ++i) REQUIRE((equal(results[i], x[i].tanh()) && equal(norms[i], x[i].norm())));
}

TEST_CASE("lists that overlap in memory give the one-by-one result") {
  const auto check = [](const std::function<std::pair<Tensors, Tensors>(In)>& pick) {
    const Tensor together = counting({8}), singly = counting({8});
    const auto [x, y] = pick(together);
    _foreach_add_(x, y);
    const auto [p, q] = pick(singly);
    for (size_t i = 0; i < p.size(); ++i) p[i].add_(q[i]);
    CHECK_SAME(together, singly);
    CHECK(together._version() == singly._version());
  };
  const auto part = [](In all, int64_t first, int64_t count) { return all.narrow(0, first, count); };
  const auto blob = [](In all, int64_t first) { return from_blob(all.data_ptr<double>() + first, {2}, kFloat64); };
  check([](In all) { return std::pair(Tensors{all, all}, Tensors{all, all}); });
  check([&](In all) {
    return std::pair(all.chunk(4), Tensors{part(all, 6, 2), part(all, 0, 2), part(all, 1, 2), part(all, 3, 1)});
  });
  check([&](In all) { return std::pair(Tensors{part(all, 0, 2), part(all, 2, 2)}, all.chunk(2)[1].chunk(2)); });
  check([&](In all) {
    return std::pair(Tensors{blob(all, 0), all.view({2, 4}).select(1, 0), blob(all, 1)}, Tensors(3, blob(all, 4)));
  });
}

TEST_CASE("a bad list is an error before anything is changed") {
  const Tensor a = reals({1, 2}), b = reals({3, 4});
  CHECK_ERROR(_foreach_exp(Tensors{}), "_foreach_exp: the list is empty");
  CHECK_ERROR(_foreach_add_(Tensors{}, 1), "the list is empty");
  CHECK_ERROR(_foreach_add_({a, b}, Tensors{a}), "equally long, but have 2 and 1");
  CHECK_ERROR(_foreach_mul_({a, b}, {1.0, 2.0, 3.0}), "equally long, but have 2 and 3");
  CHECK_ERROR(_foreach_neg_({a, Tensor()}), "tensor 1 of a list is undefined");
  CHECK_ERROR(_foreach_add_({a, b}, {a, reals({1, 2, 3})}), "at index 1");
  CHECK_ERROR(_foreach_add_({a, b}, {a, counting({2, 2})}), "cannot be written to a tensor of shape [2]");
  CHECK_ERROR(_foreach_mul_({a, arange(2)}, 0.5), "cannot be written to a tensor of int64");
  CHECK_ERROR(_foreach_neg_({a, leaf({1})}), "leaf");
  CHECK_ERROR(_foreach_neg_({a, b.expand({2, 2})}), "share one memory location");
  CHECK_VALUES(a, {1, 2});
  CHECK(a._version() == 0);
}

BACKWARD_TEST("a foreach op that changes a saved tensor with grad mode off gives the version error") {
  const Tensor x = leaf({1, 2}), y = leaf({3});
  const Tensor loss = (x * x).sum();
  {
    const NoGradGuard no_grad;
    _foreach_mul_({x, y}, 2.0);
  }
  CHECK_ERROR(loss.backward(), "modified by an inplace operation");
}

BACKWARD_TEST("each output of a foreach op has a backward of its own") {
  const Tensor a = leaf({1}), b = leaf({2}), c = leaf({3}), factor = leaf(5.0);
  const Tensors y = _foreach_mul(_foreach_square({a, b, c}), factor);
  y[0].backward();
  CHECK(!b.grad().defined());
  y[1].backward();
  CHECK_VALUES(a.grad(), {10});
  CHECK_VALUES(b.grad(), {20});
  CHECK_VALUES(factor.grad(), 5.0);
  CHECK(!c.grad().defined());
}

BACKWARD_TEST("a foreach op works inside a traced hook") {
  const Tensor x = leaf({1}), sum = reals({0}), squares = reals({0});
  x.register_hook(
      traced([](In g, In first, In second) { _foreach_add_({first, second}, {g, g * g}, 2.0); }, sum, squares));
  (x * 3).backward();
  CHECK_VALUES(sum, {6});
  CHECK_VALUES(squares, {18});
}

}  // namespace
}  // namespace astern::test
