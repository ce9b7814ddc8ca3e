// What a frozen function cannot repeat, and what `verify` finds.
#include <future>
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
  double host = 1;
  Tensor borrowed = from_blob(&host, {1}, kFloat64);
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
    {"shape depends on data", [](World& w) { return w.x.masked_select(w.x > 0).sum() * w.x; }},
    {"steps a scheduler", [](World& w) { return w.x.sum().backward(), w.optimizer.step(), w.scheduler.step(), w.x * 1; }},
    {"optimiser's options", [](World& w) { return w.x * w.optimizer.param_groups()[0].options().get_lr(); }},
    {"optimiser's options or state", [](World& w) { return w.optimizer.state().clear(), w.x * 1; }},
    {"data loader", [](World& w) { return w.x * (**w.batch)[0].data; }},
    {"module's forward hook", [](World& w) { return w.layer(w.x); }},
    {"opaque custom function", [](World& w) { return DropGradient::apply(w.x) + w.x; }},
    {"reads a tensor's values", [](World& w) { return Peek::apply(w.x).sum().backward(), w.x * 1; }},
    {"calls a hook", [](World& w) {
       const Tensor y = w.x * 2; return y.register_hook([](In grad) { return -grad; }), y.sum().backward(), y * 2; }},
    {"registers a hook", [](World& w) { return w.x.register_hook(traced([](In grad) { return -grad; })), w.x * 2; }},
    {"get_total_norm", [](World& w) { return w.x.sum().backward(), w.x * nn::utils::clip_grad_norm_(w.x, 1); }},
    {"made outside", [](World& w) { return w.outside.sum().backward({}, true), w.x * 1; }},
    {"from_blob", [](World& w) { static double host[] = {3}; return w.x * from_blob(host, {1}, kFloat64); }},
    {"makes a random generator", [](World& w) { return w.x * empty({2}).uniform_(0, 1, Generator(4)); }},
    {"uses a checkpoint", [](World& w) { return checkpoint([](In x) { return x.sin(); }, w.x); }},
    {"changes requires_grad", [](World& w) { return w.x.requires_grad_(false), w.x.requires_grad_(), w.x * 1; }},
    {"bad index", [](World& w) {
       try { return w.x.index_select(0, tensor({0, 5})); } catch (const Error&) { return w.x * 0; } }},
    {"writes through a pointer", [](World& w) { const Tensor y = w.x * w.borrowed; return ++w.host, y * w.borrowed; }},
    {"its own thread has not made", [](World& w) { return w.x * std::async([&] { return w.x.detach() * 2; }).get(); }},
    {"calls set_data", [](World& w) { return w.x.set_data(w.x * 2), w.x * 1; }},
};
// clang-format on

TEST_CASE("a frozen function runs on each call if it does what a program could not repeat, and the log says why") {
  for (const auto& [cause, run] : kUnrepeatables) {
    INFO(cause);
    const auto transcript = [&, run = run](const auto& wrap) {
      World world;
      world.layer->register_forward_pre_hook([](nn::Module&, const variable_list& in) { return in[0] * 3; });
      int runs = 0;
      const auto f = wrap([&] { return ++runs, run(world).detach(); });
      variable_list seen;
      for (int time = 0; time < 6; ++time) {
        const Tensor y = f();
        world.x.sum().backward();
        seen.push_back(cat({y, world.x.grad(), reals({runs})}));
      }
      return cat(seen);
    };
    const Compiled fixture;
    const EagerBackward eager_engine;
    CHECK_SAME(transcript([](auto f) { return compile(f, {.frozen = true}); }), transcript([](auto f) { return f; }),
               1e-12);
    CHECK_CONTAINS(fixture.log, cause);
    CHECK(count_of(fixture.log, "runs on each call") == 1);
  }
}

TEST_CASE("a frozen function is skipped again when what kept it from that is gone") {
  const Compiled fixture;
  nn::Identity layer;
  int runs = 0, calls = 0;
  const Tensor x = ones({1});
  const auto f = strictly([&] { return ++runs, layer(x) * 2; });
  for (int time = 0; time < 8; ++time) f();
  const nn::RemovableHandle hook =
      layer->register_forward_pre_hook([&](nn::Module&, const variable_list&) { ++calls; });
  for (int time = 0; time < 3; ++time) f();
  hook.remove();
  f();
  CHECK(calls == 3);
  CHECK(runs == 7);
  CHECK_STATS(11, 1);
}

TEST_CASE("a frozen function tells an argument from a capture that it first was") {
  const Compiled fixture;
  const Tensor captured = reals({2, 3, 5});
  const auto f = strictly([&](In x) { return x * captured.narrow(0, 0, 2); });
  for (int time = 0; time < 4; ++time) CHECK_VALUES(f(captured.narrow(0, 0, 2)), {4, 9});
  for (int time = 0; time < 8; ++time) {
    CHECK_VALUES(f(reals({time, 1})), {2 * time, 3});
    CHECK_VALUES(f(captured.narrow(0, 1, 2)), {6, 15});
  }
  CHECK(fixture.warnings == "");
}

TEST_CASE("a frozen function follows a capture that leaves an argument's memory") {
  const Tensor w = reals({1}), anchor = w.detach();
  const auto distance = strictly([&](In x) { return w - x; });
  for (int time = 0; time < 4; ++time) distance(anchor);
  w.set_data(reals({4}));
  CHECK_VALUES(distance(anchor), {3});
}

TEST_CASE("a frozen function that is given slices of a capture is checked, and counts changes where they are made") {
  const Compiled fixture;
  const Tensor data = counting({40, 2});
  double scale = 1;
  const auto centred = strictly([&](In x) { return (x - data.mean(0)) * scale; });
  for (int64_t i = 1; i < 8; ++i) centred(data[i]);
  scale = 2;
  CHECK_SAME(centred(data[8]), (data[8] - data.mean(0)) * 2);
  CHECK_CONTAINS(fixture.warnings, "runs as ordinary code");

  const auto add = strictly([&](In x) { data[39].add_(x); });
  const Tensor other = reals({1, 1});
  for (int64_t i = 0; i < 4; ++i) add(data[i]);
  add(other);
  CHECK((data._version() == 5 && other._version() == 0));
}

TEST_CASE("a function that assigns to a reference argument still does so") {
  const LogCapture log;
  Tensor state = reals({1.0});
  const auto f = compile([](Tensor& h) { h = h * 2; }, {.frozen = true});
  f(state), f(state);
  CHECK_VALUES(state, {4.0});
}

TEST_CASE("a frozen function that throws has done all that came before") {
  const Tensor w = leaf({1.0});
  optim::Adam optimizer({w}, 0.25);
  bool fails = true;
  const auto step = strictly([&] {
    optimizer.zero_grad();
    w.sum().backward();
    optimizer.step();
    if (std::exchange(fails, false)) throw std::range_error("not yet");
  });
  CHECK_THROWS_AS(step(), std::range_error);
  CHECK_SAME(w.detach(), reals({0.75}), 1e-7);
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
