// Hooks that can be fused: `traced` lambdas, and classes that implement `Hook`.
#include <memory>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using autograd::grad_accumulator;
using Grads = const variable_list&;

BACKWARD_TEST("traced hooks of all four kinds get their state as it is in each pass") {
  const Tensor x = leaf({1, 2}), factor = reals(0), total = reals({0, 0});
  x.register_post_accumulate_grad_hook(traced([](In p, In sum) { sum.add_(p.grad()); }, total));
  for (const double value : {2, 3}) {
    factor.fill_(value);
    x.mutable_grad().reset();
    const Tensor y = x * x;
    y.register_hook(traced([](In g, In f) { return g * f; }, factor));
    y.grad_fn()->register_prehook(traced([](Grads g) { return variable_list{g[0] + 1}; }));
    y.grad_fn()->register_hook(
        traced([](Grads in, Grads out, In f) { return variable_list{in[0] * f, in[1] + out[0]}; }, factor));
    y.sum().backward();
    const double g = value + 1;
    CHECK_VALUES(x.grad(), {g * (g + 1), g * (2 * g + 1)});
  }
  CHECK_VALUES(total, {32, 57});
}

BACKWARD_TEST("a traced hook can be a whole optimiser") {
  const Tensor p = leaf({1, 2}), momentum = reals({0, 0}), lr = reals(0.25);
  p.register_post_accumulate_grad_hook(traced(
      [](In parameter, In velocity, In rate) {
        velocity.mul_(0.5).add_(parameter.grad());
        parameter.sub_(rate * velocity);
        parameter.mutable_grad() = Tensor();
      },
      momentum, lr));
  (p * p).sum().backward();
  CHECK_VALUES(p, {0.5, 1});
  lr.fill_(1);
  const Tensor stale = (p * p).sum();
  (p * p).sum().backward();
  CHECK_VALUES(p, {-1.5, -3});
  CHECK_VALUES(momentum, {2, 4});
  CHECK_FALSE(p.grad().defined());
  CHECK_ERROR(stale.backward(), "modified by an inplace operation");
}

BACKWARD_TEST("traced and ordinary hooks see each other's changes to shared state") {
  const Tensor a = leaf(1), b = leaf(1), state = reals({1, 1});
  const auto fold = [](In g, In s) { s.mul_(10).add_(g); };
  const Tensor h = a * 2;
  const Tensor y = h * 3 + b * 4;
  double seen = 0;
  b.register_hook(traced(fold, state));
  h.register_hook(traced(fold, state[1]));
  h.register_hook([&](In) {
    seen = state[1].item<double>();
    state.neg_();
  });
  a.register_hook(traced(fold, state));
  y.backward();
  CHECK(seen == 143);
  CHECK_VALUES(state, {-134, -1424});
}

BACKWARD_TEST("two traced lambdas in the same place are told apart") {
  const Tensor x = leaf(1), y = leaf(1);
  x.register_hook(traced([](In g) { return g * 2; }));
  y.register_hook(traced([](In g) { return g * 3; }));
  x.backward();
  y.backward();
  CHECK_VALUES(x.grad(), 2);
  CHECK_VALUES(y.grad(), 3);
}

BACKWARD_TEST("a traced hook may read a value, get an undefined gradient, and be removed") {
  const Tensor x = leaf({3, 4}), missed = reals(0);
  const HookHandle handle = x.register_hook(traced(
      [](In g, In count) {
        if (!g.defined()) count.add_(1);
        return g.defined() ? g / g.max().item<double>() : g;
      },
      missed));
  DropGradient::apply(x).sum().backward();
  for (const double scale : {2, 5}) (x * scale).sum().backward();
  CHECK_VALUES(x.grad(), {2, 2});
  CHECK_VALUES(missed, 1);
  handle.remove();
  (x * 5).sum().backward();
  CHECK_VALUES(x.grad(), {7, 7});
}

BACKWARD_TEST("a traced hook that fails does so in its turn, with the same error as any other") {
  const Tensor early = leaf({1, 2}), late = leaf({3, 4});
  const auto pass = [&] { (late.exp() + early).sum().backward(); };
  const HookHandle wrong = late.register_hook(traced([](In g) { return g.sum(); }), "collapse");
  CHECK_ERROR(pass(),
              "\"collapse\" of node 4 (AccumulateGrad) has changed the size of a gradient: it was given "
              "float64 [2] and returned float64 []");
  CHECK_VALUES(early.grad(), {1, 1});
  wrong.remove();
  late.register_hook(traced([](In g, In s) { return g * s; }, reals({1, 2, 3})));
  CHECK_ERROR(pass(), "[3]");
  CHECK_VALUES(early.grad(), {2, 2});
  CHECK_FALSE(late.grad().defined());
}

BACKWARD_TEST("one Hook object may serve as all four kinds") {
  struct Recorder : Hook {
    void call(HookArgs& args) override {
      kinds.push_back(args.kind);
      counts.push_back({args.grads.size(), args.grad_outputs.size(), args.parameter.defined() ? 1U : 0U});
      for (Tensor& grad : args.grads) grad = grad * 2;
    }
    std::vector<HookKind> kinds;
    std::vector<std::vector<size_t>> counts;
  };
  const auto hook = std::make_shared<Recorder>();
  const Tensor x = leaf(3);
  const Tensor y = x * x;
  x.register_post_accumulate_grad_hook(hook);
  y.grad_fn()->register_hook(hook);
  y.grad_fn()->register_prehook(hook);
  y.register_hook(hook);
  y.backward();
  using enum HookKind;
  CHECK(hook->kinds == std::vector{kTensor, kPre, kPost, kPostAccumulate});
  CHECK(hook->counts == std::vector<std::vector<size_t>>{{1, 0, 0}, {1, 0, 0}, {2, 1, 0}, {0, 0, 1}});
  CHECK_VALUES(x.grad(), 48);
}

BACKWARD_TEST("a Hook that traces itself follows both the values in its key and the tensors that it lifts") {
  struct Affine : Hook {
    void call(HookArgs& args) override { transform(args, offset); }
    void collect(HookKey& key) const override {
      key.add(scale);
      key.input(offset);
    }
    void trace(Tracer& tracer, HookArgs& args) override { transform(args, tracer.input(0)); }
    void transform(HookArgs& args, In shift) const { args.grads[0] = args.grads[0] * scale + shift; }

    double scale = 2;
    Tensor offset = reals(10);
  };
  const auto hook = std::make_shared<Affine>();
  const Tensor x = leaf(1);
  grad_accumulator(x)->register_prehook(hook);
  const auto gradient = [&] {
    x.mutable_grad().reset();
    (x * 3).backward();
    return x.grad();
  };
  CHECK_VALUES(gradient(), 16);
  hook->offset = reals(20);
  CHECK_VALUES(gradient(), 26);
  hook->scale = 5;
  CHECK_VALUES(gradient(), 35);
}

}  // namespace
}  // namespace astern::test
