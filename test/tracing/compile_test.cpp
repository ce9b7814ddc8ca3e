// Compiled functions: their arguments and results, and backward outside them.
#include <atomic>
#include <thread>

#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

FUNCTION_TEST("a compiled function has eager's nodes, values and gradients") {
  const Tensor w = leaf({{0.5, -1.0}, {2.0, 0.25}});
  const auto plain = [&](In x) { return (x.matmul(w).tanh() * x).softmax(1).log().sum(0); };
  const auto compiled = strictly(plain);
  for (const double start : {1.0, -0.5, 3.0}) {
    const Tensor x = leaf({{start, 2.0}, {0.5, -1.0}});
    const Tensor y = compiled(x), expected = plain(x);
    CHECK_SAME(y.detach(), expected.detach(), 1e-12);
    CHECK(y.grad_fn()->name() == expected.grad_fn()->name());
    const variable_list grads = autograd::grad({y.sum()}, {x, w}), wanted = autograd::grad({expected.sum()}, {x, w});
    CHECK_SAME(grads[0], wanted[0], 1e-12);
    CHECK_SAME(grads[1], wanted[1], 1e-12);
  }
}

TEST_CASE("a warm call does not run the function, and a miss says what changed") {
  const Compiled fixture;
  int runs = 0;
  const auto f = strictly([&](In x, int64_t power) { return ++runs, x.pow(power); });
  for (int i = 0; i < 3; ++i) CHECK_VALUES(f(reals({2.0, 3.0}), 2), {4.0, 9.0});
  CHECK(runs == 2);  // The second call is a check.
  CHECK_STATS(2, 1);
  CHECK_VALUES(f(reals({2.0, 3.0}), 3), {8.0, 27.0});
  CHECK_CONTAINS(cache::last_miss(), "number argument 0: it was 2, now 3");
  f(reals({2.0, 3.0, 4.0}), 3);
  CHECK_CONTAINS(cache::last_miss(), "tensor argument 0: it was float64 [2], now float64 [3]");

  const EagerAutograd eager;
  runs = 0;
  CHECK(f(leaf({2.0, 3.0}), 2).grad_fn()->name() == "PowBackward0");
  CHECK(runs == 1);
}

TEST_CASE("arguments and results may be optionals, vectors and tuples, or nothing") {
  const auto f = strictly([](const std::vector<Tensor>& list, const std::optional<Tensor>& shift,
                             std::tuple<Tensor, bool> pair) {
    const Tensor sum = stack(list).sum(0) + shift.value_or(zeros({}));
    return std::tuple(std::vector{sum, Tensor(), std::get<0>(pair)}, std::get<1>(pair) ? std::optional(-sum) : nullopt);
  });
  const Tensor a = reals({1.0, 2.0});
  for (int time = 0; time < 2; ++time) {
    const auto [list, negated] = f({a, a}, nullopt, {a, true});
    CHECK_VALUES(list[0], {2.0, 4.0});
    CHECK(!list[1].defined());
    CHECK(list[2].is_same(a));
    CHECK_VALUES(*negated, {-2.0, -4.0});
    const auto [other, none] = f({a}, a, {a, false});
    CHECK_VALUES(other[0], {2.0, 4.0});
    CHECK(!none);
  }
  const auto bump = strictly([&] { a.add_(1); });
  const auto copy = bump;
  bump(), copy();
  CHECK_VALUES(a, {3.0, 4.0});
  CHECK_VALUES(strictly([](TensorList parts, IntArrayRef sizes) { return cat(parts).view(sizes); })({a, a}, {1, 4}),
               {{3.0, 4.0, 3.0, 4.0}});
}

TEST_CASE("a captured tensor is held weakly, and the function runs again when it dies") {
  const Compiled fixture;
  Tensor w = reals({2.0});
  const auto f = strictly([&](In x) { return x * w; });
  for (int call = 0; call < 4; ++call) f(reals({1.0}));
  const std::weak_ptr<engine::TensorImpl> old = w.impl();
  w = reals({5.0});
  CHECK(old.expired());
  CHECK_VALUES(f(reals({1.0})), {5.0});
  CHECK_STATS(4, 1);
}

FUNCTION_TEST("an argument may be a captured tensor, or another argument, on one call and not on the next") {
  const Tensor w = leaf({2.0}), other = leaf({3.0});
  const auto f = strictly([&](In a, In b) { return a * b * w; });
  f(w, w).backward();
  CHECK_VALUES(w.grad(), {12.0});
  f(other, other).backward();
  CHECK_VALUES(other.grad(), {12.0});
  CHECK_VALUES(w.grad(), {21.0});
}

TEST_CASE("a result that is not differentiable costs backward nothing") {
  const auto cost_of_backward = [](const auto& f) {
    int64_t allocations = 0;
    for (int time = 0; time < 2; ++time) {
      const Tensor x = ones({1000}).requires_grad_(), grad = ones({1000});
      const variable_list results = f(x);
      CHECK(results[0].grad_fn()->num_inputs() == 1);
      allocations = memory::stats().allocations;
      results[0].backward(grad);
      allocations = memory::stats().allocations - allocations;
      CHECK_SAME(x.grad(), grad * 2);
    }
    return std::pair(allocations, last_program()->to_string());
  };
  const auto alone = cost_of_backward(strictly([](In x) { return variable_list{2 * x}; }));
  CHECK(cost_of_backward(strictly([](In x) { return variable_list{2 * x, (3 * x).detach(), x > 0}; })) == alone);
  CHECK(alone.first == 1);
}

FUNCTION_TEST("inputs of the results that got no gradient are not reached") {
  const variable_list x{leaf({0.0}), leaf({1.0}), leaf({2.0})};
  int calls = 0;
  x[1].register_hook([&](In) { ++calls; });
  x[2].register_post_accumulate_grad_hook([&](In) { ++calls; });
  const auto sines = strictly([](In a, In b, In c) { return std::tuple(a.sin(), b.sin(), c.sin()); });
  std::get<0>(sines(x[0], x[1], x[2])).backward();
  CHECK_VALUES(x[0].grad(), {1.0});
  CHECK(!x[1].grad().defined());
  CHECK(!x[2].grad().defined());
  CHECK(calls == 0);
}

FUNCTION_TEST("an input that is changed in place gets its history and its version, and its aliases see it") {
  const auto f = strictly([](In x) { return x.mul_(2), std::tuple(x, x.detach()); });
  for (int time = 0; time < 2; ++time) {
    const Tensor start = leaf({1.0}), x = 2 * start;
    const auto [same, alias] = f(x);
    CHECK(same.is_same(x));
    CHECK((alias.is_alias_of(x) && !alias.requires_grad()));
    CHECK((x._version() == 1 && alias._version() == 1));
    CHECK_VALUES(alias, {4.0});
    x.backward();
    CHECK_VALUES(start.grad(), {4.0});
  }
  CHECK_ERROR(f(leaf({1.0})), "a leaf Variable that requires grad");

  const Tensor start = leaf({1.0, 1.0}), whole = start.clone();
  f(whole.slice(0, 1));
  whole.sum().backward();
  CHECK_VALUES(start.grad(), {1.0, 2.0});
}

FUNCTION_TEST("results that are views of an input or of each other stay so") {
  const auto f = strictly([](In x) {
    const Tensor y = x * 3;
    return std::tuple(x.slice(0, 1), y, y.slice(0, 0, 1));
  });
  const Tensor start = leaf({1.0, 1.0}), x = start.clone();
  const auto [of_input, y, of_y] = f(x);
  CHECK((of_input._base().is_same(x) && of_y._base().is_same(y)));
  of_y.mul_(10);
  of_input.mul_(5);
  (y + x).sum().backward();
  CHECK_VALUES(start.grad(), {31.0, 8.0});
}

TEST_CASE("inputs that overlap see each other's changes") {
  const auto f = strictly([](In a, In b) { return a.add_(1), b * 1; });
  const Tensor all = reals({0.0, 0.0, 0.0, 0.0});
  CHECK_VALUES(f(all.slice(0, 0, 2), reals({0.0, 0.0})), {0.0, 0.0});
  CHECK_VALUES(f(all.slice(0, 0, 2), all.slice(0, 1, 3)), {2.0, 0.0});
  CHECK_VALUES(f(all.slice(0, 2, 4), all.slice(0, 1, 3)), {2.0, 1.0});
  CHECK(all._version() == 3);
}

FUNCTION_TEST("a result may be changed in place unless eager would have saved it") {
  const Tensor x = leaf({{1.0, 2.0}}), w = leaf({{1.0}, {-1.0}});
  const auto f = strictly([&](In a) {
    const Tensor product = a.matmul(w);
    return std::tuple(product, (product + 1).sin());
  });
  const auto [product, sine] = f(x);
  product.detach().zero_();
  sine.sum().backward();
  CHECK_VALUES(x.grad(), {{1.0, -1.0}});

  const Tensor y = strictly([&](In a) { return a.matmul(w).tanh(); })(x);
  y.detach().zero_();
  CHECK_ERROR(y.sum().backward(), "modified by an inplace operation");
}

TEST_CASE("an input that eager does not save may be refilled, or given other data, before backward") {
  const Tensor w = leaf({0.0}), buffer = reals({0.0});
  const auto f = strictly([&](In x) { return (x + w).sin(); });
  double host[] = {0.0};
  const Tensor y =
      f(buffer) + f(from_blob(host, {1}, kFloat64).requires_grad_()) + strictly([&] { return (w + 0).sin(); })();
  host[0] = *buffer.data_ptr<double>() = 2;
  w.set_data(reals({2.0}));
  y.backward();
  CHECK_VALUES(w.grad(), {3.0});
}

FUNCTION_TEST("backward frees what the function saved, unless the graph is retained") {
  const Tensor x = leaf({3.0}), y = strictly([](In a) { return a * a; })(x);
  y.backward({}, /*retain_graph=*/true);
  y.backward();
  CHECK_VALUES(x.grad(), {12.0});
  CHECK_ERROR(y.backward(), "a second time");
}

FUNCTION_TEST("leaves' hooks fire in eager's order, whatever the order of the arguments") {
  const auto order_with = [](const auto& f) {
    Events events;
    variable_list w;
    for (int i = 0; i < 6; ++i) {
      w.push_back(leaf({1.0}));
      w.back().register_post_accumulate_grad_hook([&, i](In) { events.push_back(std::to_string(i)); });
    }
    f(w).backward();
    return events;
  };
  const auto plain = [](const variable_list& w) { return ((w[3].sin() * w[0]).sin() * w[5] + w[1] * w[4]) * w[2]; };
  CHECK(order_with(strictly(plain)) == order_with(plain));
}

FUNCTION_TEST("traced hooks and retain_grad inside a function act as in eager") {
  const Tensor sum = reals({0.0});
  const auto f = strictly([&](In x) {
    const Tensor y = x * 3;
    y.register_hook(traced([](In grad, In total, In own) { return total.add_(grad), grad * own; }, sum, y.detach()));
    y.retain_grad();
    x.register_hook(traced([](In grad) { return grad + 1; }));
    return std::tuple(y, y * y);
  });
  for (const double total : {13.0, 26.0}) {
    const Tensor x = leaf({2.0});
    const auto [y, square] = f(x);
    (y + square).backward();
    CHECK_VALUES(sum, {total});
    CHECK_VALUES(y.grad(), {78.0});
    CHECK_VALUES(x.grad(), {235.0});
  }
}

FUNCTION_TEST("a result's hooks from inside come before those from outside, and grad stops after both") {
  const auto f = strictly([](In x) {
    const Tensor y = x.exp();
    y.register_hook(traced([](In grad) { return grad + 1; }));
    y.retain_grad();
    return y;
  });
  const Tensor x = leaf({0.0}), y = f(x);
  y.register_hook([](In grad) { return grad * 10; });
  CHECK_VALUES(autograd::grad({y * 2}, {y})[0], {30.0});
  y.mutable_grad() = Tensor();
  y.backward();
  CHECK_VALUES(cat({x.grad(), y.grad()}), {20.0, 20.0});
}

FUNCTION_TEST("a result that another was computed from gets all of its gradient") {
  const auto f = strictly([](In x) {
    const Tensor feature = x * 2;
    return std::tuple(feature, feature.sin());
  });
  const auto [feature, output] = f(leaf({0.0}));
  const Tensor both = feature + output, wanted = feature;
  CHECK_VALUES(autograd::grad({both}, {wanted}, {}, true)[0], {2.0});
  feature.retain_grad();
  both.backward();
  CHECK_VALUES(feature.grad(), {2.0});
}

FUNCTION_TEST("a checkpoint runs a compiled function the same way twice") {
  const Tensor x = leaf({0.25, 0.5}), expected = 2 * (2 * x.detach()).cos();
  const auto f = strictly([](In a, In b) { return (a + b).sin(); });
  const auto same_twice = [&](In h) { return checkpoint(f, h, h).sum(); };
  CHECK_SAME(autograd::grad({same_twice(x * 1)}, {x})[0], expected, 1e-12);

  const Tensor h = x * 1, loss = checkpoint(strictly([&](In a) { return (a + h).sin(); }), h).sum();
  const EagerAutograd eager;
  CHECK_SAME(autograd::grad({loss}, {x})[0], expected, 1e-12);
}

FUNCTION_TEST("hooks on saved tensors may copy what a compiled function saves") {
  const Tensor x = leaf({{1.0, 2.0}, {3.0, 4.0}}), scale = leaf({5.0, 6.0});
  const autograd::graph::saved_tensors_hooks copying([](In t) { return t.contiguous().clone(); },
                                                     [](In t) { return t; });
  strictly([](In a, In b) { return a * b; })(x.t(), scale.expand({2, 2})).sum().backward();
  CHECK_VALUES(x.grad(), {{5.0, 5.0}, {6.0, 6.0}});
  CHECK_VALUES(scale.grad(), {3.0, 7.0});
}

TEST_CASE("backward through a function's results is compiled, with no guard") {
  cache::clear();
  const auto f = strictly([](In x) { return x.sin() * x; });
  for (int time = 0; time < 3; ++time) {
    const Tensor x = leaf({0.0, 1.0});
    f(x.exp()).cos().backward(ones_like(x));
    CHECK(last_program()->num_kernels() == 1);
    CHECK(count_of(last_program()->to_string(), "call ") == 0);
  }
  CHECK_STATS(4, 2);
}

Tensor derivative(In y, In x) { return autograd::grad({y}, {x}, {}, true, /*create_graph=*/true)[0]; }

TEST_CASE("higher derivatives through a compiled function are right") {
  const LogCapture quiet;
  const Tensor x = leaf({1.0}), w = leaf({2.0});
  const Tensor first = derivative(strictly([&](In a) { return a.pow(5); })(x), x), second = derivative(first, x);
  CHECK_VALUES(first.detach(), {5.0});
  CHECK_VALUES(second.detach(), {20.0});
  CHECK_VALUES(derivative(second, x).detach(), {60.0});

  const Tensor a = leaf({{0.3, -0.2}, {0.1, 0.7}}), b = leaf({{1.0, 0.5}, {-0.4, 0.2}});
  const auto f = strictly([](In p, In q) { return (p.matmul(q).tanh() * p.detach().sign()).softmax(0) * q.exp(); });
  CHECK(autograd::gradgradcheck([&](const variable_list& in) { return variable_list{f(in[0], in[1])}; }, {a, b}));
}

TEST_CASE("a second derivative that goes through a saved result meets that result's hooks") {
  const Tensor x = leaf({0.0});
  const Tensor y = strictly([](In a) { return a.exp(); })(x), first = derivative(y, x);
  y.register_hook([](In grad) { return grad * 3; });
  CHECK_VALUES(derivative(first, x).detach(), {3.0});
  CHECK_VALUES(derivative(first, y).detach(), {3.0});
}

TEST_CASE("a hook that owns its result's gradient graph goes with the result") {
  const auto f = strictly([](In x) {
    const Tensor feature = x * 2;
    return std::tuple(feature, (feature * 3).sin() * 2);
  });
  const auto witness = std::make_shared<int>();
  {
    const Tensor x = leaf({0.25}), output = std::get<1>(f(x));
    output.register_hook([witness, slope = derivative(output, x)](In) {});
  }
  CHECK(witness.use_count() == 1);
}

FUNCTION_TEST("results that do not depend on each other behave as if each had its own node") {
  const auto f = strictly([](In p, In q) { return variable_list{p * 2, q * 3}; });
  const Tensor a = leaf({1.0}), b = leaf({1.0});
  const variable_list r = f(a, b);
  const Tensor loss = r[0] + r[1];
  int calls = 0;
  r[0].register_hook([](In grad) { return grad * 10; });
  r[1].register_hook([&](In grad) { return ++calls, grad * 7; });
  r[1].retain_grad();

  CHECK_VALUES(autograd::grad({loss}, {r[0]}, {}, true)[0], {10.0});
  r[0].backward({}, true);
  loss.backward({}, true, false, {r[0]});
  CHECK((calls == 0 && !r[1].grad().defined()));
  CHECK_VALUES(cat(autograd::grad({loss}, {r[0], b}, {}, true)), {10.0, 21.0});
  CHECK_VALUES(cat(autograd::grad({loss}, {r[1], r[0], a}, {}, true)), {7.0, 1.0, 20.0});
  CHECK(calls == 2);
  CHECK_ERROR(autograd::grad({r[0]}, {r[1]}, {}, true), "allow_unused");
}

FUNCTION_TEST("a pass gives no gradient to a result that does not lead to its inputs") {
  const Tensor a = leaf({1.0}), b = leaf({1.0});
  const auto [y, z] = strictly([](In p, In q) { return std::pair(p * 2, q * 3); })(a, b);
  int gradients = 0;
  z.register_hook([&](In grad) { gradients += grad.defined(); });
  CHECK_VALUES(autograd::grad({y + z}, {a})[0], {2.0});
  CHECK(gradients == 0);
}

FUNCTION_TEST("a hook inside sees the first and the second order's gradients together") {
  const auto plain = [](In x) {
    const Tensor y = x.exp();
    y.register_hook(traced([](In grad) { return grad.tanh(); }));
    return y * y;
  };
  const auto gradient_with = [](const auto& f) {
    const Tensor x = leaf({-0.5}), y = f(x);
    const Tensor slope = [&] {
      const EagerBackward eager_engine;
      return derivative(y, x);
    }();
    (y + slope).backward();
    return x.grad();
  };
  CHECK_SAME(gradient_with(strictly(plain)), gradient_with(plain), 1e-12);
}

TEST_CASE("threads may take derivatives through one call at once, with and without a graph") {
  const auto plain = [](In x) {
    const Tensor y = x.exp();
    y.register_hook(traced([](In grad) { return grad.tanh(); }));
    return y * y;
  };
  const auto gradient_with = [](const auto& f) {
    const Tensor x = leaf({-0.5}), y = f(x);
    variable_list terms(4);
    std::vector<std::thread> threads;
    threads.reserve(terms.size());
    for (size_t t = 0; t < terms.size(); ++t) {
      threads.emplace_back([&, t] { terms[t] = autograd::grad({y}, {x}, {}, true, /*create_graph=*/t > 0)[0]; });
    }
    for (std::thread& thread : threads) thread.join();
    return autograd::grad({y + cat(terms).square().sum()}, {x})[0];
  };
  const LogCapture quiet;
  const Tensor expected = gradient_with(plain);
  const auto compiled = strictly(plain);
  for (int time = 0; time < 20; ++time) CHECK_SAME(gradient_with(compiled), expected, 1e-12);
}

struct Cube : Function<Cube> {
  static constexpr bool is_traceable = true;
  static Tensor forward(AutogradContext* ctx, In x) { return ctx->save_for_backward({x}), x * x * x; }
  static variable_list backward(AutogradContext* ctx, const variable_list& grads) {
    return {grads[0] * 30 * ctx->get_saved_variables()[0].square()};
  }
};

TEST_CASE("a traceable custom function keeps its own derivative, in higher orders too") {
  const LogCapture quiet;
  const auto f = strictly([](In x) { return Cube::apply(x + 1); });
  const Tensor x = leaf({1.0});
  f(x).backward();
  CHECK_VALUES(x.grad(), {120.0});
  CHECK_VALUES(derivative(derivative(f(x), x), x).detach(), {120.0});
}

TEST_CASE("a checkpoint may take a derivative through a call that was made before it") {
  const auto plain = [](In x) { return Cube::apply(x.sin()); };
  const auto gradient_with = [](const auto& f) {
    const Tensor x = leaf({0.5});
    checkpoint([](In y, In x) { return derivative(y, x).square(); }, f(x), x).backward();
    return x.grad();
  };
  CHECK_SAME(gradient_with(strictly(plain)), gradient_with(plain), 1e-12);
}

FUNCTION_TEST("dropout and batch norm run once, inside a checkpoint or around one") {
  const auto run = [](int nesting) {
    manual_seed(3);
    nn::BatchNorm1d norm(3);
    const auto plain = [&](In x) { return dropout(norm(x), 0.5, true).sin(); };
    const auto compiled = strictly(plain);
    const auto around = strictly([&](In x) { return checkpoint(plain, x); });
    const Tensor x = randn({8, 3}).requires_grad_();
    for (int time = 0; time < 2; ++time) {
      (nesting == 0 ? plain(x) : nesting == 1 ? checkpoint(compiled, x) : around(x)).square().sum().backward();
    }
    return cat({x.grad().flatten(), norm->running_mean, norm->num_batches_tracked.view({1}), rand({1})});
  };
  CHECK_SAME(run(1), run(0), 1e-4);
  CHECK_SAME(run(2), run(0), 1e-4);
}

TEST_CASE("threads may call one compiled function at once, while another stays eager") {
  const LogCapture log;
  const Tensor w = leaf({2.0, 3.0}), v = leaf({1.0});
  const auto f = strictly([&](In x) { return (x * w).square().sum(); });
  const auto step = strictly([&](In x) { (x * v).sum().backward(); });
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(9);
  for (int t = 0; t < 9; ++t) {
    threads.emplace_back([&, t] {
      std::optional<EagerAutograd> eager;
      if (t == 8) eager.emplace();
      for (int i = 0; i < 50; ++i) {
        const Tensor x = reals({1.0, 1.0}), y = f(x);
        wrong += y.item<double>() != 13;
        y.backward();
        step(x);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
  CHECK_VALUES(w.grad(), {4.0 * 450, 6.0 * 450});
  CHECK_VALUES(v.grad(), {2.0 * 450});
  CHECK(count_of(log.text(), "runs as ordinary code") == 0);
}

}  // namespace
}  // namespace astern::test
