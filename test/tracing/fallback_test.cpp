// What a frozen function cannot repeat, and what `verify` finds.
#include <stdexcept>

#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

struct Peek : Function<Peek> {
  static constexpr bool is_traceable = true;
  static Tensor forward(AutogradContext*, In x) { return x.clone(); }
  static variable_list backward(AutogradContext*, const variable_list& grads) {
    return {grads[0] * grads[0].sum().item<double>()};
  }
};

auto make_loader() { return data::make_data_loader(data::datasets::TensorDataset(reals({{2.0}})), 1); }

struct World {
  Tensor x = leaf({1.0, -2.0}), outside = x * 2;
  nn::Identity layer;
  optim::SGD optimizer{{x}, optim::SGDOptions(0.5).momentum(0.5)};
  optim::StepLR scheduler{optimizer, 1};
  decltype(make_loader()) loader = make_loader();
  std::optional<decltype(loader->begin())> batch = loader->begin();
};

struct Unrepeatable {
  const char* cause;
  Tensor (*run)(World& w);
};

// clang-format off
const Unrepeatable kUnrepeatables[] = {
    {"reads a tensor's values", [](World& w) { return w.x * w.x.sum().item<double>(); }},
    {"reads a tensor's values", [](World& w) {
       try { return w.x * w.x.sum().item<double>(); } catch (const std::exception&) { return w.x * 0; } }},
    {"shape depends on data", [](World& w) { return w.x.masked_select(w.x > 0); }},
    {"steps a scheduler", [](World& w) { return w.x.sum().backward(), w.optimizer.step(), w.scheduler.step(), w.x * 1; }},
    {"optimiser's options", [](World& w) { return w.x * w.optimizer.param_groups()[0].options().get_lr(); }},
    {"optimiser's options or state", [](World& w) { return w.optimizer.state().clear(), w.x * 1; }},
    {"data loader", [](World& w) { return w.x * (**w.batch)[0].data; }},
    {"module's forward hook", [](World& w) { return w.layer(w.x); }},
    {"opaque custom function", [](World& w) { return DropGradient::apply(w.x) + w.x; }},
    {"in backward, reads a tensor's values", [](World& w) { return Peek::apply(w.x); }},
    {"registers an ordinary hook", [](World& w) {
       const Tensor y = w.x * 2; return y.register_hook([](In grad) { return -grad; }), y * 2; }},
    {"get_total_norm", [](World& w) { return w.x.sum().backward(), w.x * nn::utils::clip_grad_norm_(w.x, 1); }},
    {"made outside", [](World& w) { return w.outside.sum().backward({}, true), w.x * 1; }},
    {"made outside", [](World& w) { return autograd::grad({(w.outside * w.x).sum()}, {w.x}, {}, true)[0] * w.x; }},
    {"from_blob", [](World& w) { double host[] = {3}; return w.x * from_blob(host, {1}, kFloat64).clone(); }},
    {"makes a random generator", [](World& w) { return w.x * empty({2}).uniform_(0, 1, Generator(4)); }},
};
// clang-format on

TEST_CASE("what a warm call could not repeat runs eagerly with a warning, or throws if strict") {
  for (const auto& [cause, run] : kUnrepeatables) {
    INFO(cause);
    const auto transcript = [&, run = run](const auto& wrap) {
      World world;
      world.layer->register_forward_pre_hook([](nn::Module&, const variable_list& in) { return in[0] * 3; });
      const auto f = wrap([&] { return run(world); });
      variable_list seen;
      for (int time = 0; time < 2; ++time) {
        const Tensor y = f();
        y.sum().backward();
        seen.push_back(cat({y.detach(), world.x.grad()}));
      }
      return cat(seen);
    };
    const Compiled fixture;
    const EagerBackward eager_engine;
    CHECK_SAME(transcript([](auto f) { return compile(f, {.frozen = true}); }), transcript([](auto f) { return f; }));
    CHECK(count_of(fixture.warnings, cause) == 1);
    CHECK(cache::stats().fallbacks == 2);
    CHECK_ERROR(transcript([](auto f) { return strictly(f); }), cause);
  }
}

TEST_CASE("a function that falls back is traced once, and again when the cause is gone") {
  const Compiled fixture;
  nn::Identity layer;
  int runs = 0, calls = 0;
  const auto f = compile([&](In x) { return ++runs, layer(x); }, {.frozen = true});
  f(ones({1}));
  const nn::RemovableHandle hook =
      layer->register_forward_pre_hook([&](nn::Module&, const variable_list&) { ++calls; });
  for (int time = 0; time < 3; ++time) f(ones({1}));
  hook.remove();
  f(ones({1}));
  CHECK(calls == 3);
  CHECK(runs == 6);  // Two traces, three plain runs and one check.
  CHECK_STATS(1, 1);
}

TEST_CASE("a function that assigns to a reference argument still does so") {
  const LogCapture log;
  Tensor state = reals({1.0});
  const auto f = compile([](Tensor& h) { h = h * 2; }, {.frozen = true});
  f(state), f(state);
  CHECK_VALUES(state, {4.0});
}

TEST_CASE("a trace that throws changes nothing, and the next call traces again") {
  const Tensor w = leaf({1.0});
  optim::Adam optimizer({w}, 0.5);
  bool fails = true;
  const auto step = strictly([&] {
    w.sum().backward();
    optimizer.step();
    if (std::exchange(fails, false)) throw std::range_error("not yet");
  });
  CHECK_THROWS_AS(step(), std::range_error);
  CHECK((optimizer.state().empty() && !w.grad().defined() && w.item<double>() == 1));
  step();
  CHECK_SAME(w.detach(), reals({0.5}), 1e-7);
}

TEST_CASE("a captured number or handle keeps its old meaning between checks, which verify reports") {
  double scale = 2;
  int64_t index = 0;
  const Tensor first = reals({1.0, 5.0});
  Tensor shift = first;
  const auto plain = [&](In x) { return (x * scale + shift)[index]; };
  const auto trusting = strictly(plain), verifying = compile(plain, {.verify = true, .frozen = true});
  const Tensor x = reals({1.0, 1.0});
  for (int time = 0; time < 4; ++time) CHECK_SAME(verifying(x), trusting(x));

  scale = 3;
  CHECK_VALUES(trusting(x), 3.0);
  CHECK_ERROR(verifying(x), "captured number");
  scale = 2, index = 1;
  CHECK_ERROR(verifying(x), "captured number");
  index = 0, shift = reals({7.0, 7.0});
  CHECK_VALUES(trusting(x), 3.0);
  CHECK_ERROR(verifying(x), "captured handle");
}

TEST_CASE("verify runs a step's hooks and its update once") {
  const Tensor w = leaf({1.0});
  optim::SGD optimizer({w}, optim::SGDOptions(0.5).momentum(1));
  int calls = 0;
  w.register_hook([&](In) { ++calls; });
  const auto step =
      compile([&] { optimizer.zero_grad(), w.sum().backward(), optimizer.step(); }, {.verify = true, .frozen = true});
  step(), step(), step();
  CHECK(calls == 3);
  CHECK_VALUES(w.detach(), {-2.0});
}

}  // namespace
}  // namespace astern::test
