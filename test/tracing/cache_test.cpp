// What is a hit, what is a miss, and what the user is told.
#include <atomic>
#include <thread>

#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

class CountingCompiler final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    ++calls;
    hooks = graph.num_hooks();
    if (refuses) throw std::runtime_error("not today");
    return reference_compiler()->compile(graph);
  }

  int calls = 0;
  int64_t hooks = 0;
  bool refuses = false;
};

struct Twice : autograd::Function<Twice> {
  static Tensor forward(autograd::AutogradContext*, const Tensor& x) { return x * 2; }
  static variable_list backward(autograd::AutogradContext*, const variable_list& grads) { return {grads[0] * 2}; }
};

TEST_CASE_METHOD(Compiled, "the backward of a ten-op pointwise chain is one kernel") {
  const Tensor x = spread({64, 5}).requires_grad_();
  const auto loss = [&] { return (((x * 2).sin().exp() + 1).log().tanh().square().sigmoid() / 3).cos().sum(); };
  loss().backward();
  CHECK(last_program()->num_kernels() == 1);
  const EagerAutograd eager;
  CHECK_SAME(x.grad(), autograd::grad({loss()}, {x})[0], 1e-14);
}

TEST_CASE_METHOD(Compiled, "pointwise ops fuse through views and into the sum for a broadcast operand") {
  const Tensor x = spread({4, 6}), bias = spread({6}).requires_grad_();
  (x + bias).tanh().t().exp().unsqueeze(0).sin().sum().backward();
  CHECK(last_program()->num_kernels() == 1);
}

TEST_CASE_METHOD(Compiled, "new values, a new scalar and a new closure are hits, and take effect") {
  for (int step = 1; step <= 200; ++step) {
    const Tensor x = leaf({1.0 * step, 2.0});
    x.register_hook([step](const Tensor& grad) { return grad + step; });
    (x * x * (0.5 * step)).sum().backward();
    REQUIRE(elements_of(x.grad()) == std::vector<double>{1.0 * step * step + step, 3.0 * step});
  }
  CHECK_STATS(199, 1);
  CHECK(cache::stats().entries == 1);
}

TEST_CASE_METHOD(Compiled, "a hook of another closure type is a hit") {
  const Tensor x = leaf({1, 2});
  const HookHandle first = x.register_hook([](const Tensor& grad) { return grad * 2; });
  (x * 3).sum().backward();
  first.remove();
  x.register_hook([](const Tensor& grad) { return grad * 10; });
  (x * 3).sum().backward();
  CHECK_SAME(x.grad(), reals({36, 36}));
  CHECK_STATS(1, 1);
}

TEST_CASE_METHOD(Compiled, "it is a hit whether .grad is absent, present or held elsewhere") {
  const Tensor x = leaf({1, 2});
  Tensor held;
  for (int step = 0; step < 6; ++step) {
    if (step == 1) x.mutable_grad() = Tensor();
    (x * x).sum().backward();
    if (step == 2) held = x.grad();
  }
  CHECK(held.is_same(x.grad()));
  CHECK_SAME(held, reals({10, 20}));
  CHECK_STATS(5, 1);
}

TEST_CASE_METHOD(Compiled, "a batch at another offset of its data set is a hit") {
  const Tensor data = counting({6, 2}), w = leaf({1, 1});
  w.register_hook(traced([](const Tensor& grad) { return -grad; }));
  for (int64_t at = 0; at < 4; ++at) (data.narrow(0, at, 2) * w + data.narrow(0, 1, 2) * w).sum().backward();
  CHECK_SAME(w.grad(), reals({-72, -88}));
  CHECK_STATS(3, 1);
}

TEST_CASE_METHOD(Compiled, "ten passes through a custom function are one miss") {
  const Tensor x = leaf({1, 2});
  for (int step = 0; step < 10; ++step) Twice::apply(x.exp()).sum().backward();
  CHECK_SAME(x.grad(), x.detach().exp() * 20, 1e-14);
  CHECK_STATS(9, 1);
  CHECK(last_program()->num_hook_calls() == 0);
}

TEST_CASE_METHOD(Compiled, "a miss says what changed, and a hit what ran") {
  const Tensor w = spread({3, 2}).requires_grad_();
  const auto pass = [&](const Tensor& x) { x.mm(w).sum().backward(); };
  pass(spread({8, 3}));
  CHECK_CONTAINS(cache::last_miss(), "miss #1: the cache is empty; ");
  pass(spread({8, 3}));
  CHECK_CONTAINS(log, "hit #1 (3 nodes, 1 kernel, 0 hooks)");
  pass(spread({6, 3}));
  CHECK_CONTAINS(cache::last_miss(), "miss #2: node 0 (SumBackward0): ");
  CHECK_CONTAINS(cache::last_miss(), "[8, 2]");
  CHECK_CONTAINS(cache::last_miss(), "[6, 2]");
  pass(spread({3, 6}).t());
  CHECK_CONTAINS(cache::last_miss(),
                 "node 1 (MmBackward0): saved tensor was float64 [6, 3], now float64 [6, 3] with strides [1, 6]");
  w.register_hook([](const Tensor&) {});
  pass(spread({8, 3}));
  CHECK_CONTAINS(cache::last_miss(), "node 2 (AccumulateGrad): hook (tensor hook, ordinary) has been added");
  const CompiledAutograd other({.name = "slow", .compiler = reference_compiler()});
  pass(spread({8, 3}));
  CHECK_CONTAINS(cache::last_miss(), "miss #5 of slow: the pass: compiler was native, now reference");
  CHECK_CONTAINS(log, cache::last_miss());
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "guards nest, and the innermost wins") {
  const Tensor x = leaf({1});
  {
    const EagerAutograd eager;
    x.exp().backward();
    CHECK_STATS(0, 0);
    {
      const CompiledAutograd compiled;
      x.exp().backward();
    }
    x.exp().backward();
  }
  x.exp().backward();
  CHECK_STATS(1, 1);
}

TEST_CASE_METHOD(Compiled, "create_graph and anomaly mode fall back, and the backward through the result compiles") {
  const Tensor x = leaf({2});
  CHECK_ERROR(autograd::grad({x.pow(3)}, {x}, {}, true, true), "strict, and cannot fall back to eager: create_graph");

  const CompiledAutograd lenient;
  Tensor slope;
  for (int step = 0; step < 3; ++step) slope = autograd::grad({x.pow(3)}, {x}, {}, true, true)[0];
  CHECK(cache::stats().fallbacks == 3);
  CHECK(count_of(warnings, "create_graph") == 1);
  CHECK(count_of(log, "create_graph") == 2);
  slope.backward();
  CHECK_SAME(x.grad(), reals({12}));
  CHECK_STATS(0, 1);

  const autograd::DetectAnomalyGuard anomaly;
  x.exp().backward();
  CHECK(cache::stats().fallbacks == 4);
  CHECK_CONTAINS(warnings, "anomaly mode");
}

TEST_CASE_METHOD(Compiled, "a user's compiler is asked once for each graph, and its failure changes nothing") {
  const auto compiler = std::make_shared<CountingCompiler>();
  const Tensor x = leaf({1, 2});
  int hook_calls = 0;
  x.register_hook([&](const Tensor&) { ++hook_calls; });
  const auto pass = [&](const Tensor& loss, const std::shared_ptr<Compiler>& with) {
    const CompiledAutograd guard({.compiler = with});
    loss.backward();
  };

  const Tensor loss = (x * x).sum();
  compiler->refuses = true;
  CHECK_THROWS_AS(pass(loss, compiler), std::runtime_error);
  CHECK((hook_calls == 0 && !x.grad().defined() && cache::stats().entries == 0));
  compiler->refuses = false;
  pass(loss, compiler);
  pass((x * x).sum(), compiler);
  CHECK(compiler->calls == 2);
  CHECK(compiler->hooks == 1);
  CHECK_SAME(x.grad(), reals({4, 8}));

  // Each is likely to get the address of the one before.
  for (int i = 0; i < 3; ++i) pass((x * x).sum(), std::make_shared<CountingCompiler>());
  CHECK_STATS(1, 4);
}

TEST_CASE_METHOD(Compiled, "a compiler that answers with no program, or with another graph's, is an error") {
  struct Stale final : Compiler {
    std::shared_ptr<const Program> compile(const Graph&) override { return answer; }
    std::shared_ptr<const Program> answer;
  };
  const auto stale = std::make_shared<Stale>();
  const Tensor x = leaf({1});
  x.exp().backward();
  const CompiledAutograd guard({.compiler = stale});
  CHECK_ERROR(x.sin().backward(), "returned no program");
  stale->answer = last_program();
  CHECK_ERROR(x.sin().backward(), "for another graph");
}

TEST_CASE_METHOD(Compiled, "the cache keeps no tensor, node or hook alive") {
  const int64_t before = memory::stats().live_bytes;
  const auto token = std::make_shared<int>();
  {
    const Tensor x = spread({100}).requires_grad_();
    x.register_hook([token](const Tensor&) {});
    x.register_post_accumulate_grad_hook(
        traced([](const Tensor& p, const Tensor& sum) { sum.add_(p.grad()); }, zeros({100}, kFloat64)));
    x.exp().sin().sum().backward();
  }
  CHECK(cache::stats().entries == 1);
  CHECK(token.use_count() == 1);
  CHECK(memory::stats().live_bytes == before);
}

TEST_CASE_METHOD(Compiled, "a pass finishes when its hook empties the cache") {
  const Tensor x = leaf({0});
  const Tensor y = x.exp();
  y.register_hook([](const Tensor&) { cache::clear(); });
  (y * 3).backward();
  CHECK_SAME(x.grad(), reals({3}));
}

TEST_CASE_METHOD(Compiled, "eight threads compile one shape at once, and a ninth stays eager") {
  const Tensor shared = leaf({0, 0, 0}), total = zeros({3}, kFloat64);
  shared.register_post_accumulate_grad_hook(traced([](const Tensor&, const Tensor&) {}, total));
  std::atomic<int> wrong = 0;
  const auto work = [&] {
    for (int step = 0; step < 50; ++step) {
      const Tensor own = leaf({1, 2, 3});
      (own * own + shared.exp()).sum().backward();
      if (!equal(own.grad(), reals({2, 4, 6}))) ++wrong;
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&] {
        const CompiledAutograd compiled({.strict = true});
        work();
      });
    }
    threads.emplace_back([&] {
      const EagerAutograd eager;
      work();
    });
  }
  CHECK(wrong == 0);
  CHECK_SAME(shared.grad(), reals({450, 450, 450}));
  CHECK(cache::stats().hits + cache::stats().misses == 400);
}

}  // namespace
}  // namespace astern::test
