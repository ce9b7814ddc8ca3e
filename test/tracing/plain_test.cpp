// Unless it is frozen, a compiled function does all that the function does, on every call.
#include <atomic>
#include <thread>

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
  const auto counted = compile([&](In x) { return (x * ++count).item<double>(); });
  CHECK(counted(reals(1)) == 1);
  CHECK(counted(reals(1)) == 2);
}

TEST_CASE_METHOD(Compiled, "a read cuts the program, which the log names and strict refuses") {
  const auto body = [](In x) { return x * x.exp().sum().item<double>(); };
  const auto cut = compile(body);
  cut(reals({0})), cut(reals({0}));
  CHECK_STATS(2, 2);
  CHECK(count_of(log, "cut by item") == 2);
  CHECK_ERROR(compile(body, {.strict = true})(reals({0})), "is cut by item");
  CHECK_VALUES(compile([](In x) { return x.exp() * x.item<double>(); }, {.strict = true})(reals({0})), {0});
}

TEST_CASE_METHOD(Compiled, "a slice that moves is a hit, read or written") {
  const Tensor data = counting({5, 2}), sums = zeros({5}, kFloat64);
  const auto step = compile([&](int64_t i) { sums[i].copy_(data[i].sum()); }, {.strict = true});
  for (int64_t i = 0; i < 5; ++i) step(i);
  CHECK_SAME(sums, data.sum(1));
  CHECK_STATS(4, 1);
}

TEST_CASE_METHOD(Compiled, "indices that the library makes itself do not cut the program") {
  const Tensor w = randn({1, 6, 6}).requires_grad_();
  compile([&] {
    const Tensor pooled = max_pool2d(w * 2, {3, 3}, {1, 1});
    (std::get<0>(pooled.max(1)).sum() + std::get<0>(pooled.topk(2)).sum() + std::get<0>(pooled.median(1)).sum())
        .backward();
  })();
  CHECK_STATS(0, 1);
}

struct Negate : Function<Negate> {
  static Tensor forward(AutogradContext*, In x) { return x * 1; }
  static variable_list backward(AutogradContext*, const variable_list& grads) { return {-grads[0]}; }
};

TEST_CASE_METHOD(Compiled, "ordinary hooks, a module's hooks and opaque functions fuse") {
  const Tensor w = leaf({0, 0});
  nn::Identity layer;
  double scale = 1;
  w.register_hook([&](In grad) { return grad * ++scale; });
  layer->register_forward_hook([](nn::Module&, const variable_list&, const variable_list& out) { return out[0] * 3; });
  const auto step = compile([&] { return autograd::grad({Negate::apply(layer(w.sin()))}, {w}, {w.detach() + 1})[0]; });
  CHECK_VALUES(step(), {-6, -6});
  CHECK_VALUES(step(), {-9, -9});
  CHECK_STATS(1, 1);
  CHECK(last_program()->num_kernels() <= 2);
}

TEST_CASE_METHOD(Compiled, "a function takes and returns anything") {
  struct State {
    Tensor position;
    std::string name;
  };
  const bool is_frozen = GENERATE(false, true);
  const auto advance =
      compile([](std::unique_ptr<State> state) { return state->position += 1, state->name += "!", std::move(state); },
              {.frozen = is_frozen});
  auto state = std::make_unique<State>(reals(0), "");
  for (int call = 0; call < 3; ++call) state = advance(std::move(state));
  CHECK_VALUES(state->position, 3);
  CHECK(state->name == "!!!");
}

TEST_CASE_METHOD(Compiled, "ops that never repeat are not compiled, and those that come back are") {
  const auto chain = compile([](int64_t size) { return ones({size}, kFloat64).exp().log().sum(); });
  for (int64_t size = 1; size <= 30; ++size) CHECK_SAME(chain(size), reals(size), 1e-12);
  CHECK_STATS(0, 16);
  CHECK(count_of(warnings, "keep changing") == 1);
  chain(30), chain(30);
  CHECK_STATS(1, 17);
}

TEST_CASE_METHOD(Compiled, "a tape is bounded") {
  const Tensor x = reals(0);
  compile(
      [&] {
        for (int i = 0; i < 20000; ++i) x.add_(1);
      },
      {.compiler = reference_compiler()})();
  CHECK_VALUES(x, 20000);
  CHECK(count_of(log, "cut by its length") == 2);
}

TEST_CASE("a tape does not keep many inputs alive") {
  constexpr int64_t kElements = int64_t{4} << 20;
  const auto sum_of_firsts = compile([] {
    Tensor total = zeros({}, kUInt8);
    for (int i = 0; i < 100; ++i) {
      Tensor batch;
      std::thread([&] { batch = ones({kElements}, kUInt8); }).join();
      total = total + batch[0];
    }
    return total;
  });
  memory::reset_peak();
  const int64_t before = memory::stats().live_bytes;
  CHECK(sum_of_firsts().item<int>() == 100);
  CHECK(memory::stats().peak_bytes - before < 30 * kElements);
}

TEST_CASE("threads may each write their own part of a tensor in compiled functions") {
  const Tensor counts = zeros({2}, kInt64);
  const auto next = compile([](In count) { return count.add_(1).item<int64_t>(); });
  std::atomic<int> stale = 0;
  const auto work = [&](int64_t part) {
    for (int64_t call = 1; call <= 20000; ++call) stale += next(counts[part]) != call;
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  CHECK(stale == 0);
}

TEST_CASE("a lack of memory loses only what needed it") {
  const Tensor w = reals(0);
  Tensor small, huge;
  const auto f = compile([&] { w.add_(1), huge = ones({int64_t{1} << 44}), small = w * 2; });
  CHECK_ERROR(f(), "out of memory");
  CHECK_VALUES(stack({w, small}), {1, 2});
  CHECK_ERROR(huge[0].item(), "has no values");
}

TEST_CASE("what only backward needs is computed again, from copies that nothing can change") {
  const bool is_eager_backward = GENERATE(false, true);
  const auto simulate = [](Tensor q, In k) {
    Tensor p = zeros_like(q);
    for (int i = 0; i < 16; ++i) p = p - 0.01 * k * q.sin(), q = q + 0.01 * p;
    return q.square().sum();
  };
  const auto run = [&](const auto& forward) {
    const Tensor start = linspace(0, 1, 1 << 14, kFloat64).requires_grad_(), k = leaf(2), q = start * 1;
    const int64_t before = memory::stats().live_bytes;
    const Tensor loss = forward(q + 0, k);
    const int64_t held = memory::stats().live_bytes - before;
    q.data().zero_();
    std::optional<EagerAutograd> eager;
    if (is_eager_backward) eager.emplace();
    loss.backward({}, /*retain_graph=*/true);
    loss.backward();
    return std::pair(held, cat({start.grad(), k.grad().view({1})}));
  };
  const auto [eager_bytes, expected] = run(simulate);
  const auto [bytes, grads] = run(compile(simulate));
  CHECK(bytes <= eager_bytes / 3);
  CHECK_SAME(grads, expected, 1e-10);
}

TEST_CASE("a compiler's error comes at the end of the call, when the tensors have their values") {
  struct Refusing final : Compiler {
    std::shared_ptr<const Program> compile(const Graph&) override { throw Error("not today"); }
  };
  Tensor kept;
  const auto f = compile([&](In x) { kept = x + (x * 2).item<double>(); }, {.compiler = std::make_shared<Refusing>()});
  CHECK_ERROR(f(reals(1)), "not today");
  CHECK_VALUES(kept, 3);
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
  CHECK_STATS(0, 2);  // The second call adds to a gradient that exists.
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
