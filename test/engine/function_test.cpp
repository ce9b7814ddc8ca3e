#include <array>
#include <optional>
#include <stdexcept>
#include <thread>

#include "test/support/autograd.h"

namespace astern::test {

// Outside the unnamed namespace, so that its node's name is the same with every compiler.
template <bool traceable>
struct ScaledProduct : Function<ScaledProduct<traceable>> {
  static constexpr bool is_traceable = traceable;

  static Tensor forward(AutogradContext* ctx, In a, double scale, In b) {
    ctx->save_for_backward({a, Tensor()});
    ctx->saved_data["scale"] = scale;
    ctx->saved_data["b"] = b;
    return a * scale * b;
  }
  static variable_list backward(AutogradContext* ctx, variable_list grads) {
    const Tensor scaled = grads[0] * ctx->saved_data["scale"].toDouble();
    return {scaled * ctx->saved_data["b"].toTensor(), Tensor(), scaled * ctx->get_saved_variables()[0]};
  }
};

namespace {

using autograd::grad;
using Context = AutogradContext*;
using Grads = const variable_list&;

// A function made of two lambdas, so that each test can show its own beside what it checks.
struct Custom : Function<Custom> {
  using Forward = std::function<variable_list(Context, TensorList)>;
  using Backward = std::function<variable_list(Context, Grads)>;

  static variable_list forward(Context ctx, TensorList inputs, const Forward& body, const Backward* derivative) {
    ctx->saved_data["backward"] = reinterpret_cast<intptr_t>(derivative);
    return body(ctx, inputs);
  }
  static variable_list backward(Context ctx, Grads grads) {
    variable_list results = (*reinterpret_cast<const Backward*>(ctx->saved_data["backward"].toInt()))(ctx, grads);
    results.resize(results.size() + 2);
    return results;
  }

  Custom(Forward body, Backward derivative) : body_(std::move(body)), derivative_(std::move(derivative)) {}
  variable_list operator()(TensorList inputs) const { return apply(inputs, body_, &derivative_); }

 private:
  Forward body_;
  Backward derivative_;
};

variable_list cloned(Context, TensorList inputs) { return {inputs[0].clone()}; }
variable_list unchanged(Context, TensorList inputs) { return inputs.vec(); }
variable_list passed_on(Context, Grads grads) { return grads; }
variable_list doubled(Context, Grads grads) { return {grads[0] * 2}; }

variable_list doubled_in_place(Context ctx, TensorList inputs) {
  ctx->mark_dirty({inputs[0]});
  return {inputs[0].mul_(2)};
}

TEST_CASE("an IValue gives back what it was given, and converts nothing") {
  const Tensor t = reals({1, 2});
  CHECK(IValue(3).toInt() == 3);
  CHECK(IValue(t.sizes().size()).toInt() == 1);
  CHECK(IValue(0.5F).toDouble() == 0.5);
  CHECK(IValue(true).toBool());
  CHECK(IValue("text").toStringRef() == "text");
  CHECK(IValue(std::string("text")).to<std::string>() == "text");
  CHECK(IValue(t).toTensor().is_same(t));
  CHECK(IValue(Scalar(2)).isInt());
  CHECK(IValue(2.5).toScalar().isFloatingPoint());
  CHECK(IValue(kInt32).toScalarType() == kInt32);
  CHECK(IValue(t.device()).toDevice() == t.device());
  CHECK(IValue(t.sizes()).toIntVector() == std::vector<int64_t>{2});
  CHECK(IValue(std::array{1.5, 2.5}).to<std::vector<double>>() == std::vector{1.5, 2.5});
  CHECK(IValue(std::vector{false, true}).toBoolList().get(1));
  CHECK(IValue(variable_list{Tensor(), t}).toTensorVector()[1].is_same(t));
  CHECK(IValue(std::optional<int64_t>(4)).toOptional<int64_t>() == 4);
  CHECK_FALSE(IValue(std::optional<Tensor>()).toOptional<Tensor>());
  CHECK_ERROR(IValue(1).toDouble(), "toDouble: the value is of the kind Int");
  CHECK_ERROR(IValue(true).toInt(), "Bool");
  CHECK_ERROR(IValue(99).toScalarType(), "99");
  CHECK_ERROR(IValue().toTensor(), "another key");
}

template <class Product>
void check_product() {
  for (const double scale : {2.0, 3.0}) {
    const Tensor a = leaf({1, 2}), b = leaf({scale, 5});
    const Tensor y = Product::apply(a, scale, b);
    CHECK_VALUES(y, {scale * scale, 10 * scale});
    y.sum().backward();
    CHECK_VALUES(a.grad(), {scale * scale, 5 * scale});
    CHECK_VALUES(b.grad(), {scale, 2 * scale});
  }
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 1, freed = Product::apply(x, 1.0, x).sum();
  const Tensor changed = Product::apply(h, 1.0, x).sum();
  h.add_(1);
  CHECK_ERROR(changed.backward(), "was modified by an inplace operation");
  freed.backward();
  CHECK_ERROR(freed.backward(), "a second time");
}

BACKWARD_TEST("backward gets what forward saved, unless it has been changed or freed") {
  check_product<ScaledProduct<false>>();
  check_product<ScaledProduct<true>>();
}

struct Weighted : Function<Weighted> {
  static constexpr bool is_traceable = true;

  static Tensor forward(Context ctx, In x, const IValue& weight) {
    ctx->saved_data["weight"] = weight;
    return x.clone();
  }
  static variable_list backward(Context ctx, Grads g) {
    const IValue& w = ctx->saved_data["weight"];
    if (w.isScalar()) return {g[0] * w.toScalar(), Tensor()};
    if (w.isString()) return {g[0] * std::stod(w.toStringRef()), Tensor()};
    if (w.isIntList()) return {g[0] * w.toIntList()[1], Tensor()};
    if (w.isDoubleList()) return {g[0] * w.toDoubleList()[1], Tensor()};
    if (w.isBoolList()) return {g[0] * w.toBoolList().get(1), Tensor()};
    return {w.isNone() ? -g[0] : g[0] * w.toTensorList()[1], Tensor()};
  }
};

BACKWARD_TEST("a traceable function follows every kind of value in saved_data from pass to pass") {
  const auto gradient = [](const IValue& weight) {
    const Tensor x = leaf(1);
    return grad({Weighted::apply(x, weight)}, {x})[0];
  };
  for (const int64_t n : {0, 1}) {
    const double real = static_cast<double>(n);
    for (const IValue& weight :
         std::vector<IValue>{n, real, n == 1, std::to_string(n), std::vector<int64_t>{7, n}, std::vector{7.0, real},
                             std::vector{true, n == 1}, variable_list{Tensor(), reals(real)}}) {
      CAPTURE(weight.tagKind());
      CHECK_VALUES(gradient(weight), real);
    }
  }
  CHECK_VALUES(gradient(std::nullopt), -1);
}

struct Counting : Function<Counting> {
  static constexpr bool is_traceable = true;

  static Tensor forward(Context ctx, In x) {
    ctx->saved_data["calls"] = 0;
    return x.clone();
  }
  static variable_list backward(Context ctx, Grads g) {
    IValue& calls = ctx->saved_data["calls"];
    calls = calls.toInt() + 1;
    return {g[0] * calls.toInt()};
  }
};

struct Summing : Function<Summing> {
  static constexpr bool is_traceable = true;

  static Tensor forward(Context ctx, In x, In total) {
    ctx->saved_data["total"] = total;
    return x.clone();
  }
  static variable_list backward(Context ctx, Grads g) {
    ctx->saved_data["total"].toTensor().add_(g[0]);
    return {g[0], Tensor()};
  }
};

BACKWARD_TEST("a traceable function that changes its context still has that effect") {
  const Tensor x = leaf(1), total = reals(0);
  const Tensor counted = Counting::apply(x), summed = Summing::apply(x, total);
  for (int pass = 0; pass < 3; ++pass) counted.backward();
  CHECK_VALUES(x.grad(), 6);
  for (int pass = 0; pass < 3; ++pass) summed.backward(reals(2));
  CHECK_VALUES(total, 6);
}

TEST_CASE("a function has a node, with an edge for each tensor, only if gradients are wanted") {
  const Tensor x = leaf(1), constant = reals(2);
  const std::shared_ptr<autograd::Node> node = ScaledProduct<true>::apply(constant, 1.0, x).grad_fn();
  CHECK(node->name() == "torch::autograd::CppNode<astern::test::ScaledProduct<true> >");
  CHECK(node->next_edges() == autograd::edge_list{{}, {autograd::grad_accumulator(x), 0}});
  CHECK_FALSE(ScaledProduct<true>::apply(constant, 1.0, constant).requires_grad());
  const NoGradGuard no_grad;
  CHECK_FALSE(ScaledProduct<true>::apply(x, 1.0, x).requires_grad());
  CHECK_FALSE(Custom(unchanged, passed_on)(x)[0].requires_grad());
  CHECK(x.requires_grad());
}

TEST_CASE("forward runs with grad mode off, which is restored even if it throws") {
  const Custom throws(
      [](Context, TensorList) -> variable_list { throw Error(GradMode::is_enabled() ? "grad on" : "grad off"); },
      passed_on);
  CHECK_ERROR(throws(leaf(1)), "grad off");
  CHECK(GradMode::is_enabled());
}

BACKWARD_TEST("gradients reach optional tensors and tensor lists, but a vector is one plain argument") {
  struct Sum : Function<Sum> {
    static Tensor forward(Context, const std::optional<Tensor>& absent, const variable_list& plain, TensorList list,
                          const std::optional<Tensor>& present) {
      return absent.value_or(plain[0]) + list[0] + list[1] + present.value();
    }
    static variable_list backward(Context, Grads g) { return {Tensor(), Tensor(), g[0] * 2, g[0] * 3, g[0] * 4}; }
  };
  const variable_list plain{leaf(1), leaf(1)}, list{leaf(1), leaf(1)};
  const std::optional<Tensor> present = leaf(1);
  Sum::apply(std::optional<Tensor>(), plain, TensorList(list), present).backward();
  CHECK_VALUES(stack({list[0].grad(), list[1].grad(), present->grad()}), {2, 3, 4});
  CHECK_FALSE(plain[0].grad().defined());
}

BACKWARD_TEST("needs_input_grad tells which inputs the present pass wants") {
  std::vector<bool> needs;
  const auto note = [&](Context ctx) {
    needs = {ctx->needs_input_grad(0), ctx->needs_input_grad(1), ctx->needs_input_grad(2),
             ctx->needs_input_grad({{0, 1}, {1, 2}})};
    CHECK_ERROR(ctx->needs_input_grad(3), "index 3 is out of range for 3 inputs");
  };
  const Custom sum(
      [&](Context ctx, TensorList in) {
        note(ctx);
        return variable_list{in[0] + in[1] + in[2]};
      },
      [&](Context ctx, Grads g) {
        note(ctx);
        return variable_list(3, g[0]);
      });
  const Tensor x = leaf(1), z = leaf(1);
  const Tensor y = sum({x, reals(1), z})[0];
  CHECK(needs == std::vector{true, false, true, true});
  grad({y}, {z});
  CHECK(needs == std::vector{false, false, true, false});
  y.backward();
  CHECK(needs == std::vector{true, false, true, true});
}

BACKWARD_TEST("outputs with no gradient get zeros, unless materializing is off") {
  for (const bool materializes : {true, false}) {
    variable_list seen;
    const Custom several(
        [&](Context ctx, TensorList in) {
          const Tensor marked = in[0] + 1;
          ctx->mark_non_differentiable({marked});
          ctx->set_materialize_grads(materializes);
          return variable_list{marked, in[0].argmax(), in[0] * 2, in[0] * 3};
        },
        [&](Context, Grads grads) {
          seen = grads;
          return variable_list{grads[3] * 3};
        });
    const Tensor x = leaf({1, 2});
    const variable_list outputs = several(x);
    CHECK_FALSE(outputs[0].requires_grad());
    CHECK_FALSE(outputs[1].requires_grad());
    CHECK(outputs[3].output_nr() == 3);
    outputs[3].sum().backward();
    CHECK_VALUES(x.grad(), {3, 3});
    for (size_t i = 0; i < 3; ++i) {
      REQUIRE(seen[i].defined() == materializes);
      if (materializes) CHECK_SAME(seen[i], zeros_like(outputs[i]));
    }
  }
}

BACKWARD_TEST("backward's results are summed and cast to their inputs, and checked") {
  struct Gives : Function<Gives> {
    static Tensor forward(Context ctx, In x, const variable_list& results) {
      ctx->saved_data["results"] = results;
      return x.sum();
    }
    static variable_list backward(Context ctx, Grads) { return ctx->saved_data["results"].toTensorVector(); }
  };
  const Tensor x = leaf({1, 2}), right = reals({1, 1});
  const auto gives = [&](const variable_list& results) { Gives::apply(x, results).backward(); };
  gives({ones({3, 2}), Tensor()});
  CHECK_VALUES(x.grad(), {3, 3});
  x.mutable_grad().reset();
  gives({right, Tensor(), Tensor()});
  gives({right, Tensor()});
  CHECK_VALUES(right, {1, 1});
  CHECK_ERROR(gives({right}), "Gives> returned an incorrect number of gradients: 1 for 2 arguments");
  CHECK_ERROR(gives({right, Tensor(), right}), "3 for 2 arguments");
  CHECK_ERROR(gives({right, right}), "a gradient for argument 1, which was not a Tensor");
  CHECK_ERROR(gives({ones({3}), Tensor()}), "expected shape [2], or a broadcast of it, but got [3]");
  CHECK_VALUES(x.grad(), {2, 2});
}

BACKWARD_TEST("an input that is returned as it is becomes a view with the function's history") {
  const Custom identity(unchanged, doubled);
  const Tensor x = leaf({1, 2});
  const Tensor y = identity(x)[0];
  CHECK(x.is_leaf());
  CHECK(y._base().is_same(x));
  y[1].backward();
  CHECK_VALUES(x.grad(), {0, 2});
}

TEST_CASE("a view that a function returned cannot be changed, nor used after its base is") {
  const Custom identity(unchanged, doubled);
  const Custom first([](Context, TensorList in) { return variable_list{in[0][0]}; }, passed_on);
  for (const Custom* function : {&identity, &first}) {
    const Tensor h = leaf({1, 2}) * 1;
    const Tensor view = (*function)(h)[0];
    CHECK_ERROR(view.add_(1), "returned by a custom function");
    CHECK_ERROR(view.view({-1}).add_(1), "returned by a custom function");
    h.add_(1);
    CHECK_ERROR(view * 2, "returned by a custom function");
  }
}

BACKWARD_TEST("an output that is returned twice gets its gradient once") {
  const Custom twice([](Context, TensorList in) { return variable_list(2, in[0] * 2); },
                     [](Context, Grads g) { return variable_list{(g[0] + g[1]) * 2}; });
  const Tensor x = leaf(1);
  const variable_list outputs = twice(x);
  (outputs[0] + outputs[1]).backward();
  CHECK_VALUES(x.grad(), 4);
}

BACKWARD_TEST("a dirty input takes the function as its history, and its views follow") {
  const Custom twice(doubled_in_place, doubled);
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 3;
  const Tensor view = h[1], stale = (h * h).sum();
  CHECK(twice(h)[0].is_same(h));
  CHECK_CONTAINS(h.grad_fn()->name(), "CppNode");
  view.backward();
  CHECK_VALUES(x.grad(), {0, 6});
  CHECK_ERROR(stale.backward(), "modified by an inplace operation");
}

BACKWARD_TEST("a dirty view changes the history of its base, whichever argument it is") {
  const Custom exp_of_sum(
      [](Context ctx, TensorList in) {
        ctx->mark_dirty({in[1]});
        ctx->save_for_backward({in[1]});
        return variable_list{in[1].add_(in[0]).exp_()};
      },
      [](Context ctx, Grads g) { return variable_list(2, g[0] * ctx->get_saved_variables()[0]); });
  const auto run = [&](const variable_list& in) {
    Tensor base = in[0].clone();
    exp_of_sum({in[1], base.select(1, 1)});
    return base;
  };
  const variable_list inputs{spread({2, 2}).requires_grad_(), spread({2}).requires_grad_()};
  CHECK(autograd::gradcheck(run, inputs));
  CHECK(autograd::gradgradcheck(run, inputs));

  const Tensor constant = reals({{1, 2}, {3, 4}});
  exp_of_sum({inputs[1], constant[0]});
  CHECK(constant.requires_grad());
}

TEST_CASE("mark_dirty counts a change made through a pointer") {
  const Custom poke(
      [](Context ctx, TensorList in) {
        *in[0].data_ptr<double>() = 7;
        ctx->mark_dirty({in[0]});
        return in.vec();
      },
      passed_on);
  const Tensor constant = reals(1);
  const int64_t before = constant._version();
  poke(constant);
  CHECK(constant._version() == before + 1);
}

BACKWARD_TEST("misusing the context throws") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(Custom(doubled_in_place, doubled)(x), "a leaf Variable that requires grad");
  const Custom not_returned([](Context ctx, TensorList in) { return variable_list{doubled_in_place(ctx, in)[0] * 1}; },
                            doubled);
  CHECK_ERROR(not_returned(x * 1), "marked as dirty, but was not returned");
  const Custom two_outputs([](Context ctx, TensorList in) { return variable_list(2, doubled_in_place(ctx, in)[0]); },
                           doubled);
  CHECK_ERROR(two_outputs((x * 1)[0]), "only one output");
  const Custom saves_late(cloned, [](Context ctx, Grads grads) {
    ctx->save_for_backward(grads);
    return grads;
  });
  CHECK_ERROR(saves_late(x)[0].sum().backward(), "save_for_backward: this is for forward");
}

BACKWARD_TEST("a saved output has its history again in backward, and does not keep the graph alive") {
  const Custom exponential(
      [](Context ctx, TensorList in) {
        const variable_list outputs{in[0] * 2, in[0].exp()};
        ctx->save_for_backward({outputs[1]});
        return variable_list(outputs);
      },
      [](Context ctx, Grads g) { return variable_list{g[0] * 2 + g[1] * ctx->get_saved_variables()[0]}; });
  const Tensor x = leaf({0.5, 1});
  CHECK(autograd::gradgradcheck([&](const variable_list& in) { return exponential(in); }, {x}));
  const std::weak_ptr<autograd::Node> node = exponential(x)[1].grad_fn();
  CHECK(node.expired());
}

BACKWARD_TEST("gradcheck finds a wrong derivative, of first or second order, and restores its inputs") {
  const Tensor x = leaf({1, 2});
  const Custom wrong(cloned, [](Context, Grads g) { return variable_list{g[0] * reals({1, 1.01})}; });
  const auto run = [&](const variable_list& in) { return wrong(in); };
  CHECK_ERROR(autograd::gradcheck(run, {x}), "element 1 of the outputs and element 1 of input 0, backward gives 1.01");
  CHECK_FALSE(autograd::gradcheck(run, {x}, {.raise_exception = false}));
  CHECK(autograd::gradcheck(run, {x}, {.rtol = 0.1}));
  CHECK_ERROR(autograd::gradcheck([](Grads in) { return DropGradient::apply(in[0]); }, {x}), "backward gives 0");

  const auto right_only_once = [](const variable_list& in) {
    const Tensor frozen = in[0].detach().clone();
    return frozen * (2 * in[0] - frozen);
  };
  CHECK(autograd::gradcheck(right_only_once, {x}));
  CHECK_ERROR(autograd::gradgradcheck(right_only_once, {x}), "finite differences give");

  CHECK_ERROR(autograd::gradcheck(run, {ones({2}, requires_grad())}), "need float64");
  CHECK_ERROR(autograd::gradcheck(run, {reals({1, 2})}), "nothing to check");
  CHECK_SAME(x, reals({1, 2}));
  CHECK_FALSE(x.grad().defined());
}

BACKWARD_TEST("an exception from backward keeps its type, and the graph can run again") {
  bool fails = true;
  const Custom flaky(cloned, [&](Context, Grads grads) {
    if (std::exchange(fails, false)) throw std::out_of_range("once");
    return grads;
  });
  const Tensor x = leaf(1);
  const Tensor y = flaky(x * x)[0];
  CHECK_THROWS_AS(y.backward(), std::out_of_range);
  CHECK(GradMode::is_enabled());
  y.backward();
  CHECK_VALUES(x.grad(), 2);
}

BACKWARD_TEST("backward may run a graph that forward recorded") {
  const Custom nested(
      [](Context ctx, TensorList in) {
        const AutoGradMode record(true);
        const Tensor inner = autograd::make_variable(in[0], /*requires_grad=*/true);
        ctx->saved_data["graph"] = variable_list{inner, inner * inner};
        return variable_list{ctx->saved_data["graph"].toTensorList()[1].detach()};
      },
      [](Context ctx, Grads grads) {
        const variable_list graph = ctx->saved_data["graph"].toTensorVector();
        graph[1].backward(grads[0]);
        return variable_list{graph[0].grad()};
      });
  const Tensor x = leaf({1, 2});
  (nested(x)[0] * 3).sum().backward();
  CHECK_VALUES(x.grad(), {6, 12});
}

BACKWARD_TEST("backward may re-enter 10,000 deep, even through its own node") {
#ifdef __SANITIZE_THREAD__  // It keeps every stack whole, so its memory grows as the square.
  constexpr int kDepth = 300;
#else
  constexpr int kDepth = 10'000;
#endif
  int depth = 0;
  bool fails = false;
  Tensor y;
  const Custom recursive(cloned, [&](Context, Grads grads) {
    if (++depth < kDepth) {
      y.backward();
    } else if (fails) {
      throw Error("from the bottom");
    }
    return grads;
  });
  const Tensor x = leaf(1);
  y = recursive(x)[0];
  y.backward();
  CHECK_VALUES(x.grad(), kDepth);

  depth = 0;
  fails = true;
  CHECK_ERROR(y.backward(), "from the bottom");
  CHECK_VALUES(x.grad(), kDepth);
}

BACKWARD_TEST("threads take turns in one function's backward, and each sees its own pass") {
  constexpr int kPasses = 100;
  const Custom counted(
      [](Context ctx, TensorList in) {
        ctx->saved_data["calls"] = 0;
        return variable_list{in[0] + in[1]};
      },
      [](Context ctx, Grads g) {
        const int64_t calls = ctx->saved_data["calls"].toInt() + 1;
        std::this_thread::yield();
        ctx->saved_data["calls"] = calls;
        variable_list results(2);
        results[ctx->needs_input_grad(0) ? 0 : 1] = g[0] * calls;
        return results;
      });
  const variable_list inputs{leaf(1), leaf(1)};
  const Tensor y = counted(inputs)[0];
  std::vector<std::jthread> threads;
  for (const Tensor& input : inputs) {
    threads.emplace_back([&] {
      for (int i = 0; i < kPasses; ++i) y.backward({}, true, false, input);
    });
  }
  threads.clear();
  CHECK_VALUES(inputs[0].grad() + inputs[1].grad(), kPasses * (2 * kPasses + 1));
}

}  // namespace
}  // namespace astern::test
