// How hooks and custom functions are inlined or called, and what happens when a call does the unexpected.
#include <cmath>
#include <stdexcept>

#include "compiler/graph.h"
#include "compiler/packed_dataflow.h"
#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

// What traced code reads here is frozen into its graph.
double global_scale = 1;
bool global_throws = false;
int global_calls = 0;

class Scale final : public Hook {
 public:
  explicit Scale(double factor) : factor_(factor) {}
  void call(HookArgs& args) override { args.grads[0] = args.grads[0] * factor_; }
  void collect(HookKey& key) const override { key.add(factor_); }
  void trace(Tracer&, HookArgs& args) override { call(args); }

 private:
  double factor_;
};

class Negate final : public Hook {
  void call(HookArgs& args) override { args.grads[0] = -args.grads[0]; }
};

struct Scaled : autograd::Function<Scaled> {
  static constexpr bool is_traceable = true;
  static Tensor forward(autograd::AutogradContext* context, const Tensor& x, double factor) {
    context->save_for_backward({x});
    context->saved_data["factor"] = factor;
    return x * x * factor;
  }
  static variable_list backward(autograd::AutogradContext* context, const variable_list& grads) {
    return {grads[0] * context->get_saved_variables()[0] * (2 * context->saved_data["factor"].toDouble()), Tensor()};
  }
};

TEST_CASE_METHOD(Compiled, "traced hooks of all four kinds fuse into the backward's kernel") {
  const Tensor w = leaf({1, 2}), momentum = reals({0, 0}), rate = scalar_tensor(0.5, kFloat64);
  w.register_post_accumulate_grad_hook(traced(
      [](const Tensor& p, const Tensor& buffer, const Tensor& lr) {
        buffer.mul_(0.5).add_(p.grad());
        p.sub_(lr * buffer);
        p.mutable_grad() = Tensor();
      },
      momentum, rate));
  for (int step = 0; step < 2; ++step) {
    const Tensor y = w * 3;
    y.register_hook(traced([](const Tensor& grad) { return grad * 2; }));
    y.grad_fn()->register_prehook(traced([](const variable_list& grads) { return variable_list{grads[0] + 1}; }));
    y.grad_fn()->register_hook(traced([](variable_list results, const variable_list& grads) {
      results[0] = results[0] - grads[0];
      return results;
    }));
    y.sum().backward();
    rate.fill_(1);
  }
  CHECK_SAME(momentum, reals({9, 9}));
  CHECK_SAME(w.detach(), reals({-11, -10}));
  CHECK((!w.grad().defined() && w._version() == 2 && momentum._version() == 4));
  CHECK(last_program()->num_hook_calls() == 0);
  CHECK(last_program()->num_kernels() == 1);
  CHECK(count_of(log, "inlined") == 4);
  CHECK_STATS(1, 1);
}

TEST_CASE_METHOD(Compiled, "a user's hook is specialised on its key, or lifted if it has no trace") {
  for (const double factor : {2.0, 3.0, 2.0}) {
    const Tensor x = leaf({1});
    x.register_hook(std::make_shared<Scale>(factor));
    x.register_hook(std::make_shared<Negate>(), "negate");
    (x * 5).backward();
    CHECK_SAME(x.grad(), reals({-5 * factor}));
  }
  CHECK_STATS(1, 2);
  CHECK_CONTAINS(cache::last_miss(), "hook's key was 2");
  CHECK_CONTAINS(last_program()->to_string(), "call tensor hook \"negate\" of node 1 (AccumulateGrad)");
  CHECK(last_program()->num_hook_calls() == 1);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "a traceable function is inlined, and specialised on its saved data") {
  for (const double factor : {2.0, 3.0, 2.0}) {
    const Tensor x = leaf({1, factor});
    Scaled::apply(x * 1, factor).sum().backward();
    CHECK_SAME(x.grad(), reals({2 * factor, 2 * factor * factor}));
  }
  CHECK(last_program()->num_kernels() == 1);
  CHECK_STATS(1, 2);
}

TEST_CASE_METHOD(Compiled, "a traced hook that does what a graph cannot becomes an ordinary one, with one warning") {
  static Tensor undeclared;
  undeclared = reals({4, 4});
  const Tensor x = leaf({1, 2}), calls = zeros({}, kFloat64);
  std::string reason;
  SECTION("it reads a value") {
    reason = "reads a tensor's values";
    x.register_hook(
        traced([](const Tensor& g, const Tensor& n) { return g * (n.add_(1).item<double>() > 0 ? 2 : 0); }, calls));
  }
  SECTION("it hides that it tried") {
    reason = "reads a tensor's values";
    x.register_hook(traced(
        [](const Tensor& grad, const Tensor& n) {
          try {
            return grad * (n.add_(1).item<double>() > 0 ? 2 : 0);
          } catch (...) {
            return grad;
          }
        },
        calls));
  }
  SECTION("it uses an undeclared tensor") {
    reason = "uses a tensor that is not one of its inputs";
    x.register_hook(traced([](const Tensor&, const Tensor& n) { return undeclared + 0 * n.add_(1); }, calls));
  }
  SECTION("it returns an undeclared tensor") {
    reason = "hands on a tensor that is not one of its inputs";
    x.register_hook(traced([](const Tensor&, const Tensor& n) { return n.add_(1), undeclared; }, calls));
  }
  for (int step = 0; step < 3; ++step) (x * 2).sum().backward();
  CHECK_SAME(x.grad(), reals({12, 12}));
  CHECK(calls.item<double>() == 3);
  CHECK(count_of(warnings, reason) == 1);
  CHECK(last_program()->num_hook_calls() == 1);
  CHECK_STATS(2, 1);
}

TEST_CASE_METHOD(Compiled, "a hook that returns another layout costs a variant of one segment, and no miss") {
  for (int step = 0; step < 6; ++step) {
    const Tensor x = counting({2, 2}).requires_grad_();
    const Tensor y = x * x;
    y.register_hook([step](const Tensor&) { return step % 2 == 0 ? counting({2, 2}) : counting({2, 2}).t(); });
    y.sum().backward();
    CHECK_SAME(x.grad(), step % 2 == 0 ? reals({{2, 8}, {18, 32}}) : reals({{2, 12}, {12, 32}}));
  }
  CHECK(count_of(log, "new variant of segment #1") == 2);
  CHECK_STATS(5, 1);
}

TEST_CASE_METHOD(Compiled, "the eager engine finishes a pass whose hook does what no variant covers") {
  const Tensor x = leaf({1, 2});
  const auto pass = [&](const std::function<Tensor(const Tensor&)>& hook) {
    const Tensor y = x * 3;
    y.register_hook(hook);
    y.sum().backward();
  };
  SECTION("it adds a hook") {
    HookHandle added;
    const auto add_hook = [&](const Tensor& grad) {
      added = x.register_hook([](const Tensor& later) { return later * 10; });
      return grad;
    };
    CHECK_ERROR(pass(add_hook), "strict, and cannot fall back to eager: a hook was added or removed during the pass");
    added.remove();
    const CompiledAutograd lenient;
    pass(add_hook);
    CHECK_SAME(x.grad(), reals({30, 30}));
    CHECK(cache::stats().fallbacks == 1);
  }
  SECTION("its layouts never settle") {
    const CompiledAutograd lenient;
    for (int64_t gap = 1; gap <= 10; ++gap) pass([&](const Tensor&) { return ones({2, gap}, kFloat64).select(1, 0); });
    CHECK_SAME(x.grad(), reals({30, 30}));
    CHECK(cache::stats().fallbacks == 2);
    CHECK(count_of(warnings, "keeps changing") == 1);
  }
}

TEST_CASE_METHOD(Compiled, "a traced hook that throws leaves what it had done, and the next pass traces again") {
  const Tensor early = leaf({1}), late = leaf({1}), state = reals({0});
  late.register_hook(traced(
      [](const Tensor&, const Tensor& count) {
        ++global_calls;
        count.add_(1);
        if (global_throws) throw std::runtime_error("no");
      },
      state));
  const auto pass = [&] {
    const Tensor first = late * 2;
    (first + early * 3).backward();
  };
  global_calls = 0;
  global_throws = true;
  CHECK_THROWS_AS(pass(), std::runtime_error);
  CHECK((global_calls == 1 && !late.grad().defined() && cache::stats().entries == 0));
  CHECK_SAME(early.grad(), reals({3}));
  CHECK_SAME(state, reals({1}));
  global_throws = false;
  pass();
  CHECK_SAME(late.grad(), reals({2}));
  CHECK_STATS(0, 2);
}

TEST_CASE_METHOD(Compiled, "a traced hook that faults on its data leaves the gradients as eager does") {
  const Tensor early = leaf({1}), late = leaf({1}), index = tensor({int64_t{0}});
  late.register_hook(traced([](const Tensor& grad, const Tensor& at) { return grad.index_select(0, at); }, index));
  const auto pass = [&] {
    const Tensor first = late * 2;
    (first + early * 3).backward();
  };
  pass();
  index.fill_(5);
  CHECK_ERROR(pass(), "out of");
  CHECK_SAME(early.grad(), reals({6}));
  CHECK_SAME(late.grad(), reals({2}));
  CHECK_STATS(1, 1);
}

TEST_CASE_METHOD(Compiled, "a traced hook may follow an ordinary one on the same .grad") {
  const Tensor x = leaf({1, 2});
  x.register_post_accumulate_grad_hook([](const Tensor& p) { p.grad().add_(1); });
  x.register_post_accumulate_grad_hook(traced([](const Tensor& p) {
    p.sub_(p.grad());
    p.mutable_grad() = Tensor();
  }));
  for (int step = 0; step < 3; ++step) (x * 2).sum().backward();
  CHECK_SAME(x.detach(), reals({-8, -7}));
  CHECK(last_program()->num_hook_calls() == 1);
  CHECK_STATS(2, 1);
}

TEST_CASE_METHOD(Compiled, "what a traced hook writes is seen through every alias") {
  const auto bump = [](const Tensor&, const Tensor& state) { state.add_(1); };
  const auto gradient = [&](const Tensor& factor, const Tensor& state) {
    const Tensor x = leaf({1, 1});
    const Tensor y = x * factor;
    y.register_hook(traced(bump, state));
    y.sum().backward();
    return x.grad();
  };
  double memory[] = {1, 2, 3, 4};
  const auto borrow = [&](int first) { return from_blob(memory + first, {2}, kFloat64); };
  CHECK_SAME(gradient(borrow(0), borrow(2)), reals({1, 2}));
  CHECK_SAME(gradient(borrow(0), borrow(1)), reals({1, 3}));
  CHECK_SAME(gradient(borrow(1), borrow(0)), reals({4, 5}));
  CHECK_SAME(gradient(borrow(2), borrow(2)), reals({6, 6}));
  CHECK_STATS(0, 4);

  const Tensor base = counting({4});
  CHECK_ERROR(gradient(base.narrow(0, 0, 2), base.narrow(0, 2, 2)), "modified by an inplace operation");
  CHECK_SAME(base, reals({1, 2, 4, 5}));

  // The low byte of the first element.
  CHECK(gradient(borrow(0), from_blob(memory, {1}, kUInt8))[0].item<double>() == std::nextafter(2.0, 3.0));
  CHECK_CONTAINS(warnings, "may only read");
}

TEST_CASE_METHOD(Compiled, "a .grad that the graph also reads is added to in eager's order") {
  const Tensor early = leaf({1}), late = leaf({1});
  early.mutable_grad() = reals({10});
  late.register_hook(traced([](const Tensor& grad, const Tensor& other) { return grad * other; }, early.grad()));
  const Tensor first = late * 2;
  (first + early * 3).backward();
  CHECK_SAME(late.grad(), reals({26}));
}

TEST_CASE_METHOD(Compiled, "a leaf with two accumulators in one graph gets both gradients") {
  const Tensor x = leaf({1});
  x.register_post_accumulate_grad_hook(traced([](const Tensor& p) { p.grad().mul_(2); }));
  const Tensor first = x * 3;
  x.set_data(reals({1, 1}));
  const Tensor unused = x * 1;
  x.set_data(reals({1}));
  (first + x * 5).backward();
  CHECK_SAME(x.grad(), reals({26}));
}

TEST_CASE_METHOD(Compiled, "verify reports a global that has changed, and runs no hook twice") {
  const Tensor x = leaf({1, 2}), count = reals({0});
  int calls = 0;
  x.register_hook([&](const Tensor&) { ++calls; });
  x.register_hook(traced([](const Tensor& grad, const Tensor& n) { return n.add_(1), grad * global_scale; }, count));
  const CompiledAutograd verifying({.verify = true});
  global_scale = 2;
  for (int step = 0; step < 3; ++step) (x * x).sum().backward();
  CHECK_SAME(x.grad(), reals({12, 24}));
  CHECK((calls == 3 && count.item<double>() == 3));
  global_scale = 3;
  CHECK_ERROR((x * x).sum().backward(), "reads a global that has changed");
  CHECK_SAME(x.grad(), reals({12, 24}));
}

TEST_CASE_METHOD(Compiled, "verify reports a program that computes something else") {
  // Compiles a graph in which each negation is a copy.
  struct Miscompiler final : Compiler {
    std::shared_ptr<const Program> compile(const Graph& graph) override {
      compiler::Dataflow dataflow = graph.impl()->segments[0].dataflow->unpack();
      for (compiler::Node& node : dataflow.nodes) {
        if (node.applies(Op::kNeg)) std::get<compiler::kind::Map>(node.kind).op = Op::kCopy;
      }
      compiler::GraphImpl wrong = *graph.impl();
      wrong.segments[0].dataflow = pack(dataflow);
      compiler::ProgramImpl program =
          *native_compiler()->compile(Graph(std::make_shared<compiler::GraphImpl>(wrong)))->impl();
      program.source = graph.impl();
      return std::make_shared<Program>(std::make_shared<compiler::ProgramImpl>(program));
    }
  };
  const CompiledAutograd verifying({.compiler = std::make_shared<Miscompiler>(), .verify = true});
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(x.neg().sum().backward(), "the compiled program and the unoptimised graph disagree");
  CHECK(!x.grad().defined());
}

TEST_CASE_METHOD(Compiled, "activations are freed as the pass goes") {
  const Tensor x = spread({1000}).requires_grad_();
  std::vector<int64_t> live;
  Tensor y = x;
  for (int layer = 0; layer < 40; ++layer) {
    y = y.tanh();
    if (layer % 10 == 0) y.register_hook([&](const Tensor&) { live.push_back(memory::stats().live_bytes); });
  }
  y.sum().backward();
  REQUIRE(live.size() == 4);
  for (size_t i = 1; i < live.size(); ++i) CHECK(live[i - 1] - live[i] >= 10 * 8000);
}

TEST_CASE_METHOD(Compiled, "a fake that a hook keeps from before its gradient was known gets that gradient") {
  static variable_list kept;
  const Tensor x = leaf({1});
  x.register_hook([](const Tensor& grad) { return grad + 1; });
  x.register_hook(traced([](const Tensor& grad) { kept.push_back(grad * 2); }));
  (x * 2).backward();
  REQUIRE(kept.size() == 1);
  CHECK_VALUES(kept[0], {6});
  kept.clear();
}

}  // namespace
}  // namespace astern::test
