// Unless it is frozen, a compiled function does all that the function does, on every call.
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

TEST_CASE_METHOD(Compiled, "a compiled function sees its captured numbers and flags as they are") {
  const Tensor w = leaf(1);
  double scale = 1;
  bool negates = false;
  const auto step = compile([&] { return autograd::grad({w * (negates ? -scale : scale)}, {w})[0]; });
  for (int call = 1; call <= 10; ++call) {
    scale *= 0.5;
    negates = call % 3 == 0;
    CHECK_VALUES(step(), negates ? -scale : scale);
  }
  CHECK_STATS(9, 1);
  CHECK(warnings == "");
}

TEST_CASE("a compiled step counts its calls, and steps its optimiser when it means to") {
  const Tensor w = leaf(0);
  optim::SGD optimizer({w}, 1);
  int calls = 0;
  const auto step = compile([&] {
    (w * 2).backward();
    if (++calls % 4 == 0) optimizer.step(), optimizer.zero_grad();
  });
  for (int call = 0; call < 9; ++call) step();
  CHECK_VALUES(w.detach(), -16);
}

TEST_CASE("what a compiled function assigns, or makes on first use, stays") {
  Tensor mean = reals(0), table;
  const auto forward = compile([&](In x) {
    if (!table.defined()) table = arange(3, kFloat64);
    mean = mean * 0.5 + x;
    return table * x;
  });
  for (int call = 0; call < 3; ++call) CHECK_VALUES(forward(reals(1)), {0, 1, 2});
  CHECK_VALUES(mean, 1.75);
  CHECK_VALUES(table + 1, {1, 2, 3});
}

TEST_CASE("a compiled function sees a module's options and members as they are") {
  nn::Linear linear(nn::LinearOptions(1, 1).bias(false));
  nn::Dropout dropout(0.0);
  const auto forward = compile([&](In x) { return dropout(linear(x)).item<float>(); });
  forward(ones({1}));
  linear->weight = full({1, 1}, 3.0);
  CHECK(forward(ones({1})) == 3);
  dropout->options.p(1.0);
  CHECK(forward(ones({1})) == 0);
}

TEST_CASE("a compiled function that reads a value runs once a call") {
  int count = 0;
  const auto counted = compile([&](In x) { return (x * ++count).item<double>(); }, {.strict = true});
  CHECK(counted(reals(1)) == 1);
  CHECK(counted(reals(1)) == 2);
}

TEST_CASE_METHOD(Compiled, "a step of SGD between a compiled forward and its backward leaves the gradient alone") {
  const Tensor w = leaf(2);
  optim::SGD optimizer({w}, 1);
  const Tensor y = compile([&] { return (w * 3).sin(); })();
  w.mutable_grad() = reals(1);
  optimizer.step();
  CHECK_VALUES(autograd::grad({y}, {w})[0], 3 * std::cos(6.0));
}

TEST_CASE("a tensor that leaves a compiled function through a capture takes hooks, and two derivatives") {
  const auto curvature = [](const auto& wrap) {
    const Tensor x = leaf(0.5);
    Tensor inner;
    const Tensor y = wrap([&](In a) { return (inner = a.exp()).sin(); })(x);
    inner.register_hook([](In grad) { return grad * 2; });
    return autograd::grad(autograd::grad({y}, {x}, {}, true, true), {x})[0];
  };
  CHECK_SAME(curvature([](auto f) { return compile(f); }), curvature([](auto f) { return f; }));
}

TEST_CASE("a compiled function compiles its backward with its own options, and then restores the thread's") {
  cache::clear();
  const Tensor w = leaf({1, 2});
  const auto pass = [&] { w.square().sum().backward(); };
  const auto step = compile([&](bool throws) { throws ? throw Error("halfway") : pass(); }, {.name = "own"});
  step(false), step(false);
  CHECK_CONTAINS(cache::last_miss(), "of own");
  CHECK_ERROR(step(true), "halfway");
  pass();
  const EagerAutograd eager;
  step(false);
  CHECK_STATS(1, 1);
  CHECK_VALUES(w.grad(), {8, 16});
}

TEST_CASE("a strict function may differentiate twice, but not in anomaly mode") {
  const LogCapture quiet;
  const Tensor x = leaf(2);
  const auto curvature = compile(
      [&] { return autograd::grad(autograd::grad({x.pow(3)}, {x}, {}, true, true), {x})[0]; }, {.strict = true});
  CHECK_VALUES(curvature(), 12);
  const autograd::DetectAnomalyGuard anomaly;
  CHECK_ERROR(curvature(), "anomaly mode");
}

TEST_CASE_METHOD(Compiled, "a function's warm-up lasts until a whole call has hit") {
  const Tensor w = leaf(1);
  const auto step = compile(
      [&](int64_t size) {
        for (int time = 0; time < 2; ++time) (ones({size}, kFloat64) * w).sum().backward();
        (ones({size}, kFloat64) * w).exp().sum().backward();
      },
      {.on_miss = OnMiss::kThrow});
  for (const int64_t size : {2, 3, 2, 3}) step(size);
  CHECK_ERROR(step(4), "on_miss is kThrow");
}

}  // namespace
}  // namespace astern::test
