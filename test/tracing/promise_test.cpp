// Frozen functions, traced hooks and traceable functions promise to do the same each time. A broken promise is marked
// on the code's type for good, so no two tests here share a lambda or a class.
#include <stdexcept>

#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

double global_scale = 1;

// The calls, of the first twenty, in which `traces` grows.
std::vector<int> calls_that_trace(const int& traces, const std::function<void()>& call) {
  std::vector<int> found;
  for (int number = 1; number <= 20; ++number) {
    const int before = traces;
    call();
    if (traces != before) found.push_back(number);
  }
  return found;
}

Tensor slope_of(In loss, In x) { return autograd::grad({loss}, {x})[0]; }

TEST_CASE_METHOD(Compiled, "a frozen function runs again at calls 2, 4, 8 and 16, which are hits") {
  int traces = 0;
  const Tensor w = leaf(0);
  optim::SGD optimizer({w}, 1);
  const auto step = strictly([&] { ++traces, optimizer.zero_grad(), (w * 2).backward(), optimizer.step(); });
  CHECK(calls_that_trace(traces, step) == std::vector{1, 2, 4, 8, 16});
  CHECK_VALUES(w.detach(), -40);
  CHECK_STATS(19, 1);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "each of a frozen function's traces is checked, however they take turns") {
  double scale = 1;
  const auto f = strictly([&](In x) { return x.dim() == 0 ? x * scale : x; });
  for (int round = 0; round < 2; ++round) f(reals(1)), f(reals({1}));
  scale = 2;
  CHECK_VALUES(f(reals(1)), 2);
}

TEST_CASE_METHOD(Compiled, "a frozen function that has changed gets one warning, and is ordinary from then on") {
  double scale = 1;
  const Tensor w = leaf(1);
  const auto step =
      compile([&] { return slope_of(w * scale, w); }, {.name = "annealed", .strict = true, .frozen = true});
  for (int call = 0; call < 3; ++call) step();
  const int64_t hits = cache::stats().hits;
  for (scale = 2; scale < 12; ++scale) CHECK_VALUES(step(), scale);
  CHECK(count_of(warnings, "\n") == 1);
  CHECK_CONTAINS(warnings, "the frozen function \"annealed\" runs as ordinary code from now on");
  CHECK(cache::stats().hits == hits + 10);
}

TEST_CASE("every kind of change to a frozen function is found") {
  struct World {
    Tensor x = leaf({1, 2}), a = reals({3, 4}), b = reals({5, 6});
    nn::Dropout dropout{1.0};
    bool flag = false;
  };
  using Result = std::tuple<Tensor, int>;
  // clang-format off
  Result (*const bodies[])(World&) = {
      [](World& w) { return Result(w.flag ? w.a.sin() : w.a.cos(), 0); },
      [](World& w) { return Result(w.a * (w.flag ? w.a : w.b), 0); },
      [](World& w) { return Result(w.a[w.flag ? 1 : 0] * 1, 0); },
      [](World& w) { return Result((w.a * 1)[w.flag ? 1 : 0], 0); },
      [](World& w) { return Result(w.a * 1, w.flag ? 1 : 0); },
      [](World& w) { return Result(w.a * (w.flag ? 1 : 2), 0); },
      [](World& w) { return Result(w.a * tensor({w.flag ? 1 : 2}), 0); },
      [](World& w) { return Result(slope_of((w.x * (w.flag ? w.x : w.x.detach())).sum(), w.x), 0); },
      [](World& w) { return w.dropout->train(w.flag), Result(w.a * 1, 0); },
      [](World& w) { return w.a.mutable_grad() = w.flag ? w.b * 1 : Tensor(), Result(w.b * 2, 0); },
  };
  // clang-format on
  for (const auto& body : bodies) {
    INFO("body " << &body - bodies);
    const Compiled fixture;
    const auto third_call = [&](const auto& wrap) {
      World world;
      const auto f = wrap([&] { return body(world); });
      f();
      world.flag = true;
      f();
      const auto [y, number] = f();
      return cat({y.flatten(), reals({number, int{world.dropout->is_training()}})});
    };
    CHECK_SAME(third_call([](auto f) { return strictly(f); }), third_call([](auto f) { return f; }));
    CHECK(count_of(fixture.warnings, "runs as ordinary code") == 1);
  }
}

TEST_CASE_METHOD(Compiled, "a frozen function that assigns to a member has done so once a call") {
  Tensor mean = reals(0);
  int runs = 0;
  const auto forward = strictly([&](In x) { return ++runs, mean = mean * 0.5 + x, x * 2; });
  for (const double expected : {1.0, 1.5, 1.75}) {
    CHECK_VALUES(forward(reals(1)), 2);
    CHECK_VALUES(mean, expected);
  }
  CHECK(runs == 3);
  CHECK(count_of(warnings, "\n") == 1);
  CHECK_CONTAINS(warnings, "keeps a tensor that it has made");
}

TEST_CASE_METHOD(Compiled, "a frozen function that keeps its result, or an alias of it, is not skipped") {
  const bool keeps_alias = GENERATE(false, true);
  Tensor latest;
  const auto twice = strictly([&](In x) {
    Tensor y = x * 2;
    return latest = keeps_alias ? y.detach() : y, y;
  });
  for (int call = 0; call < 8; ++call) {
    twice(reals(call));
    CHECK(latest.item<int>() == 2 * call);
  }
}

TEST_CASE_METHOD(Compiled, "a frozen function that keeps a tensor of literals makes it afresh on each call") {
  Tensor total;
  const auto reset = strictly([&](In x) { total = tensor({1.0}, kFloat64), total += x; });
  for (int call = 0; call < 8; ++call) {
    reset(reals({call}));
    CHECK_VALUES(total, {1 + call});
  }
}

TEST_CASE_METHOD(Compiled, "a frozen function may make a table on first use, and is skipped later") {
  Tensor table;
  int runs = 0;
  const auto scaled = strictly([&](In x) {
    if (!table.defined()) table = arange(2, kFloat64) + 1;
    return ++runs, x * table;
  });
  for (int call = 0; call < 7; ++call) CHECK_VALUES(scaled(reals({call, call})), {call, 2 * call});
  CHECK(runs == 4);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "a frozen step that logs its losses has each of them once") {
  const Tensor w = leaf(1);
  optim::SGD optimizer({w}, 0.25);
  variable_list losses;
  const auto step = strictly([&] {
    optimizer.zero_grad();
    losses.emplace_back(w.square()).backward();
    optimizer.step();
  });
  step(), step(), step();
  CHECK_VALUES(stack(losses).detach(), {1, 0.25, 0.0625});
}

TEST_CASE_METHOD(Compiled, "what a frozen function makes on first use is real, however its call ends") {
  const int ending = GENERATE(0, 1, 2);
  Tensor table, noise, weight;
  bool is_first = true;
  const auto forward = compile(
      [&](In x) {
        if (!table.defined()) table = arange(2, kFloat64).exp(), noise = rand({2}), weight = leaf({2, 3});
        if (ending == 1) x.sum().item();
        if (ending == 2 && std::exchange(is_first, false)) throw std::range_error("once");
        return table * x * weight;
      },
      {.frozen = true});
  manual_seed(1);
  if (ending == 2) CHECK_THROWS_AS(forward(reals({1, 1})), std::range_error);
  for (int call = 0; call < 3; ++call) forward(reals({1, 1})).sum().backward();
  CHECK_VALUES(weight.grad(), {3, 3 * std::exp(1.0)});
  const Tensor next = rand({2});
  manual_seed(1);
  CHECK(equal(noise, rand({2})));
  CHECK(equal(next, rand({2})));
}

TEST_CASE_METHOD(Compiled, "a loss that leaves a frozen function through a capture keeps its history") {
  const Tensor w = leaf(3);
  Tensor penalty;
  const auto forward = strictly([&] { return penalty = w.square(), w * 2; });
  const Tensor y = forward();
  CHECK_VALUES(slope_of(y + penalty, w), 8);
}

TEST_CASE_METHOD(Compiled, "a step of SGD before a frozen function's backward is as in eager") {
  const Tensor x = leaf({1, 2}), w = leaf({2, 2});
  optim::SGD optimizer({w}, 1);
  const auto slope_after_step = [&](const auto& forward) {
    const Tensor y = strictly(forward)();
    w.mutable_grad() = reals({1, 1});
    optimizer.step();
    return slope_of(y, x);
  };
  CHECK_VALUES(slope_after_step([&] { return (x * w).sum(); }), {1, 1});
  const double slope = std::sin(3.0) + std::sin(2.0);
  CHECK_SAME(slope_after_step([&] { return ((w * 3).sin() * x + (w * 2).sin() * x).sum(); }), reals({slope, slope}),
             1e-12);
}

TEST_CASE_METHOD(Compiled, "a traced hook is traced again in passes 2, 4, 8 and 16") {
  static int traces = 0;
  const Tensor w = leaf(1);
  w.register_hook(traced([](In grad) { return ++traces, grad * 2; }));
  CHECK(calls_that_trace(traces, [&] { w.exp().backward(); }) == std::vector{1, 2, 4, 8, 16});
  CHECK_STATS(19, 1);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "a traced hook that has changed is found in a frozen step too") {
  const Tensor w = leaf(1);
  w.register_hook(traced([](In grad) { return grad * global_scale + 0; }), "annealed");
  const auto step = strictly([&] { return slope_of(w * 2, w); });
  global_scale = 1;
  for (int call = 0; call < 3; ++call) step();
  for (global_scale = 2; global_scale < 10; ++global_scale) CHECK_VALUES(step(), 2 * global_scale);
  CHECK_CONTAINS(warnings, "tensor hook \"annealed\"");
}

TEST_CASE_METHOD(Compiled, "a traced hook that has changed is named, and its neighbours stay fused") {
  const Tensor w = leaf(1);
  w.register_hook(traced([](In grad) { return grad + 1; }), "steady");
  for (global_scale = 1; global_scale < 10; ++global_scale) {
    const Tensor y = w * 2;
    y.register_hook(traced([](In grad) { return grad * 3; }), "before");
    y.register_hook(traced([](In grad) { return grad * global_scale; }), "annealed");
    CHECK_VALUES(slope_of(y, w), 6 * global_scale + 1);
  }
  CHECK(count_of(warnings, "\n") == 1);
  CHECK_CONTAINS(warnings, "tensor hook \"annealed\"");
  CHECK(last_program()->num_hook_calls() == 1);
}

TEST_CASE_METHOD(Compiled, "one traced lambda on many tensors gets one warning, also for a change with no arithmetic") {
  const variable_list leaves{leaf(1), leaf(1), leaf(1)};
  for (const Tensor& w : leaves) {
    w.register_hook(traced([](In grad, In other) { return global_scale > 1 ? other : grad; }, reals(5)));
  }
  for (global_scale = 1; global_scale < 4; ++global_scale) {
    CHECK_VALUES(stack(autograd::grad({stack(leaves).sum()}, leaves)).sum(), global_scale > 1 ? 15 : 3);
  }
  CHECK(count_of(warnings, "\n") == 1);
}

TEST_CASE_METHOD(Compiled, "a traced hook that keeps its gradient is ordinary from the first pass") {
  static Tensor latest;
  const Tensor w = leaf(1);
  w.register_hook(traced([](In grad) { return grad * 2; }), "maker");
  w.register_hook(traced([](In grad) { latest = grad; }), "keeper");
  w.register_hook(traced([](In) {}), "bystander");
  for (const double scale : {1, 2, 3}) {
    (w * scale).backward();
    CHECK_VALUES(latest, 2 * scale);
  }
  CHECK(count_of(warnings, "\n") == 1);
  CHECK_CONTAINS(warnings, "\"keeper\" of node 1 (AccumulateGrad) cannot be traced, because it keeps a tensor");
  latest.reset();
}

// Each `kind` is another type of hook.
template <int kind>
void check_momentum_is_applied_once(bool follows_a_call, int first_pass) {
  static Tensor momentum;
  static bool is_on;
  const Tensor w = leaf(1);
  if (follows_a_call) w.register_hook([](In grad) { return grad * 3; });
  w.register_hook(traced([](In grad) {
    if (!is_on) return grad * 1;
    if (!momentum.defined()) momentum = zeros_like(grad);
    return momentum.mul_(0.5).add_(grad) * 1;
  }));
  const double given = follows_a_call ? 6 : 2;
  for (int pass = 1; pass < first_pass; ++pass) CHECK_VALUES(slope_of(w * 2, w), given);
  is_on = true;
  for (const double factor : {1.0, 1.5, 1.75}) CHECK_VALUES(slope_of(w * 2, w), given * factor);
  momentum.reset();
}

TEST_CASE_METHOD(Compiled, "a traced hook that makes its state on first use has updated it once in that pass") {
  check_momentum_is_applied_once<0>(/*follows_a_call=*/false, /*first_pass=*/1);
  check_momentum_is_applied_once<1>(/*follows_a_call=*/true, /*first_pass=*/1);
  check_momentum_is_applied_once<2>(/*follows_a_call=*/true, /*first_pass=*/2);
  const CompiledAutograd background({.on_miss = OnMiss::kBackground});
  check_momentum_is_applied_once<3>(/*follows_a_call=*/false, /*first_pass=*/1);
  CHECK(count_of(warnings, "keeps a tensor") == 4);
}

template <int kind>
struct Scale : Function<Scale<kind>> {
  static constexpr bool is_traceable = true;
  static Tensor forward(AutogradContext*, In x) { return x.clone(); }
  static variable_list backward(AutogradContext*, const variable_list& grads) {
    if constexpr (kind == 0) return {grads[0] * global_scale};
    static const Tensor table = arange(2, kFloat64) + 3;
    return {grads[0] * table};
  }
};

TEST_CASE_METHOD(Compiled, "a traceable function that has changed is named, and is called from then on") {
  const Tensor w = leaf(1);
  for (global_scale = 1; global_scale < 10; ++global_scale) CHECK_VALUES(slope_of(Scale<0>::apply(w), w), global_scale);
  CHECK(count_of(warnings, "\n") == 1);
  CHECK_CONTAINS(warnings, "Scale<0>");
}

TEST_CASE_METHOD(Compiled, "a traceable function may make a static table, in backward or in a frozen function") {
  const Tensor w = leaf({1, 1});
  const auto forward = compile([&] { return Scale<2>::apply(w).sum(); }, {.frozen = true});
  for (int pass = 0; pass < 3; ++pass) {
    CHECK_VALUES(slope_of(Scale<1>::apply(w).sum(), w), {3, 4});
    CHECK_VALUES(slope_of(forward(), w), {3, 4});
  }
  CHECK(count_of(warnings, "Scale<1>") == 1);
}

TEST_CASE_METHOD(Compiled, "a captured tensor is still told from an argument after it has been given other data") {
  const Tensor state = reals(1);
  const auto scaled = strictly([&](In x) { return x + 10 * state; });
  CHECK_VALUES(scaled(state), 11);
  state.set_data(reals(2));
  CHECK_VALUES(scaled(state), 22);
  for (int call = 0; call < 3; ++call) CHECK_VALUES(scaled(reals(3)), 23);
  CHECK(warnings == "");
}

}  // namespace
}  // namespace astern::test
