// Starting a pass, what it reaches, and what it leaves in `.grad`.
#include <atomic>
#include <cmath>
#include <thread>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using autograd::grad;

BACKWARD_TEST("a tensor that is used several times gets the sum of its gradients") {
  const Tensor x = leaf({1, 2}), y = leaf({3, 5});
  const Tensor h = x * y;
  (h * h + h + x).sum().backward();
  CHECK_VALUES(x.grad(), {22, 106});
  CHECK_VALUES(y.grad(), {7, 42});
  CHECK_FALSE(x.grad().requires_grad());
}

BACKWARD_TEST("a gradient is summed over broadcast dimensions and cast to its leaf's dtype") {
  const Tensor row = ones({3}, requires_grad()), column = leaf({{1}, {2}});
  (row * column).sum().backward();
  CHECK_SAME(row.grad(), full({3}, 3.0));
  CHECK_VALUES(column.grad(), {{3}, {3}});
}

BACKWARD_TEST("a root may be a leaf, be empty, or be given a gradient that needs summing and casting") {
  const Tensor x = leaf(2), y = leaf({1, 2}), none = zeros({0, 2}, requires_grad());
  x.backward();
  CHECK_VALUES(x.grad(), 1);
  (y * 2).backward(ones({3, 2}));
  CHECK_VALUES(y.grad(), {6, 6});
  (none * 2).sum().backward();
  CHECK_SAME(none.grad(), zeros({0, 2}));
}

BACKWARD_TEST("several roots share one pass, even if one is repeated or leads to another") {
  const Tensor x = leaf({1, 2});
  const Tensor h = x * x, total = h.sum();
  int calls = 0;
  h.register_hook([&](In) { ++calls; });
  autograd::backward({h, total, total}, {reals({10, 20}), Tensor(), reals(2)});
  CHECK_VALUES(x.grad(), {26, 92});
  CHECK(calls == 1);
}

BACKWARD_TEST("a graph runs again only if it was retained, or saved nothing") {
  const Tensor x = leaf({1, 2});
  const Tensor loss = (x * x).sum();
  loss.backward({}, /*retain_graph=*/true);
  loss.backward();
  CHECK_VALUES(x.grad(), {4, 8});
  CHECK_ERROR(loss.backward(), "MulBackward0: cannot run backward through this graph a second time");
  CHECK_VALUES(x.grad(), {4, 8});

  const Tensor linear = (x + x * 2).sum();
  linear.backward();
  linear.backward();
  CHECK_VALUES(x.grad(), {10, 14});
}

BACKWARD_TEST("grad returns gradients in the order asked for, and changes no leaf") {
  const Tensor x = leaf(2), y = leaf(5);
  const Tensor h = x * y;
  const variable_list grads = grad({h * h}, {y, h, x, y}, {reals(2)});
  CHECK_VALUES(stack(grads), {80, 40, 200, 80});
  CHECK_FALSE(x.grad().defined());
  CHECK_FALSE(y.grad().defined());
  CHECK_VALUES(grad({h}, {h})[0], 1);
}

BACKWARD_TEST("an input that gets no gradient is an error unless allow_unused") {
  const Tensor x = leaf(1), unused = leaf({1, 2});
  CHECK_ERROR(grad({x * 2}, {x, unused}), "input 1 (shape [2]) was not used");
  CHECK_ERROR(grad({DropGradient::apply(x)}, {x}), "allow_unused");
  const variable_list grads = grad({x * 2}, {unused, x, unused * 2}, {}, {}, false, /*allow_unused=*/true);
  CHECK_FALSE(grads[0].defined());
  CHECK_VALUES(grads[1], 2);
  CHECK_FALSE(grads[2].defined());
}

BACKWARD_TEST("nodes that lead to no input neither run nor free what they saved") {
  const Tensor x = leaf(2), y = leaf(3);
  const Tensor wanted = x * x, other = y * y;
  int calls = 0;
  other.register_hook([&](In) { ++calls; });
  wanted.grad_fn()->register_prehook([&](const variable_list&) { ++calls; });
  CHECK_VALUES(grad({wanted + other}, {wanted})[0], 1);
  CHECK(calls == 0);
  (wanted + other).backward();
  CHECK_VALUES(x.grad(), 4);
  CHECK_VALUES(y.grad(), 6);
}

BACKWARD_TEST("backward with inputs fills only their gradients, leaves or not") {
  const Tensor x = leaf(2), y = leaf(3), z = leaf(4);
  const Tensor h = z * z;
  (x * y * h).backward({}, {}, false, variable_list{x, h});
  CHECK_VALUES(x.grad(), 48);
  CHECK_VALUES(h.grad(), 6);
  CHECK_FALSE(y.grad().defined());
  CHECK_FALSE(z.grad().defined());
}

BACKWARD_TEST("create_graph gives derivatives of any order") {
  const Tensor x = leaf(2);
  Tensor derivative = x.pow(5);
  for (const double expected : {80, 160, 240, 240, 120}) {
    derivative = grad({derivative}, {x}, {}, {}, /*create_graph=*/true)[0];
    CHECK_VALUES(derivative, expected);
  }
  // Through a saved result, and with respect to the root's gradient.
  const Tensor seed = leaf(3);
  const Tensor slope = grad({x.exp()}, {x}, {seed}, {}, true)[0];
  CHECK_VALUES(stack(grad({slope}, {x, seed})), {3 * std::exp(2.0), std::exp(2.0)});
}

BACKWARD_TEST("with create_graph, .grad gets a history and is replaced rather than changed") {
  const Tensor x = leaf(3);
  const Tensor cube = x * x * x;
  cube.backward({}, {}, /*create_graph=*/true);
  const Tensor first = x.grad();
  cube.backward({}, {}, true);
  CHECK_VALUES(first, 27);
  CHECK_VALUES(x.grad(), 54);
  CHECK_VALUES(grad({x.grad()}, {x})[0], 36);
  x.mutable_grad().reset();
}

BACKWARD_TEST("retain_grad accumulates the value after the tensor's hooks, into a new tensor each time") {
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 2;
  h.retain_grad();
  h.retain_grad();
  x.retain_grad();
  h.register_hook([](In g) { return g * 10; });
  const Tensor loss = (h * h).sum();
  loss.backward({}, true);
  const Tensor first = h.grad();
  loss.backward();
  CHECK_VALUES(first, {40, 80});
  CHECK_VALUES(h.grad(), {80, 160});
  CHECK_VALUES(x.grad(), {160, 320});
  CHECK(h.retains_grad());
  CHECK_FALSE(x.retains_grad());
}

TEST_CASE("asking for the gradient of an intermediate that does not retain it warns") {
  const Tensor h = leaf(1) * 2;
  {
    const LogCapture log;
    CHECK_FALSE(h.grad().defined());
    CHECK_CONTAINS(log.text(), "is not a leaf");
  }
  const LogCapture log;
  h.retain_grad();
  CHECK_FALSE(h.grad().defined());
  CHECK(log.text().empty());
}

BACKWARD_TEST("later passes add to the same .grad, and never write to one that was taken away") {
  const Tensor x = leaf({1, 2});
  const auto pass = [&] { (x * x).sum().backward(); };
  pass();
  const Tensor first = x.grad();
  for (int i = 0; i < 3; ++i) pass();
  CHECK(x.grad().is_same(first));
  CHECK_VALUES(first, {8, 16});
  x.mutable_grad().reset();
  pass();
  pass();
  CHECK_VALUES(first, {8, 16});
  CHECK_VALUES(x.grad(), {4, 8});
}

BACKWARD_TEST("a gradient is taken over if nothing else holds it, and copied otherwise") {
  const Tensor taken = leaf({1, 2}), copied = leaf({1, 2});
  const void* address = nullptr;
  Tensor kept;
  taken.register_hook([&](In g) { address = g.data_ptr(); });
  copied.register_hook([&](In g) { kept = g.view({1, 2}); });
  (taken * copied).sum().backward();
  CHECK(taken.grad().data_ptr() == address);
  CHECK_FALSE(copied.grad().is_alias_of(kept));
}

BACKWARD_TEST("leaves that get the same gradient share it neither with each other nor with the caller") {
  const Tensor x = leaf({1, 2}), y = leaf({3, 4}), seed = reals({5, 6});
  for (int i = 0; i < 2; ++i) (x + y + x).backward(seed);
  CHECK_VALUES(x.grad(), {20, 24});
  CHECK_VALUES(y.grad(), {10, 12});
  CHECK_VALUES(seed, {5, 6});

  const Tensor a = leaf({1, 2}), b = leaf({3, 4});
  ((a + b) * 2).sum().backward();
  a.grad().zero_();
  CHECK_VALUES(b.grad(), {2, 2});
}

BACKWARD_TEST(".grad has its leaf's strides if those are dense, and is contiguous otherwise") {
  const Tensor transposed = counting({2, 3}).t().detach().requires_grad_();
  transposed.sum().backward();
  CHECK(transposed.grad().strides() == IntArrayRef{1, 3});
  transposed.mutable_grad().reset();
  transposed.backward(counting({3, 2}));
  CHECK(transposed.grad().strides() == IntArrayRef{1, 3});
  CHECK_SAME(transposed.grad(), counting({3, 2}));

  const Tensor gaps = counting({2, 4}).slice(1, 0, 4, 2).detach().requires_grad_();
  (gaps.t() * 2).sum().backward();
  CHECK(gaps.grad().strides() == IntArrayRef{2, 1});
}

BACKWARD_TEST("a .grad that the user supplied is added to in its own layout") {
  const Tensor x = leaf({1, 2}), buffer = reals({{1, 1}, {1, 1}});
  x.mutable_grad() = buffer.select(1, 1);
  (x * x).sum().backward();
  CHECK_VALUES(buffer, {{1, 3}, {1, 5}});
  x.mutable_grad() = reals({1, 2, 3});
  CHECK_ERROR(x.sum().backward(), "the gradient is float64 [2], but the leaf's grad() is now float64 [3]");
}

BACKWARD_TEST("an undefined gradient stays undefined all the way to the leaf") {
  const Tensor x = leaf({1, 2}), y = leaf({3, 4});
  (DropGradient::apply(x.exp() * y) + y).sum().backward();
  CHECK_FALSE(x.grad().defined());
  CHECK_VALUES(y.grad(), {1, 1});
}

BACKWARD_TEST("a leaf that stops requiring grad before backward gets none") {
  const Tensor x = leaf(2), y = leaf(3);
  const Tensor product = x * y;
  x.requires_grad_(false);
  product.backward();
  CHECK_FALSE(x.grad().defined());
  CHECK_VALUES(y.grad(), 2);
}

TEST_CASE("nodes show their names, edges and order") {
  const Tensor x = leaf({1, 2});
  const variable_list halves = x.chunk(2);
  const std::shared_ptr<autograd::Node> product = (halves[1] * reals({3})).grad_fn(), split = halves[0].grad_fn();
  CHECK(product->name() == "MulBackward0");
  CHECK(product->next_edges() == autograd::edge_list{{split, 1}, {}});
  CHECK(product->sequence_nr() > split->sequence_nr());
  CHECK(halves[1].output_nr() == 1);
  CHECK(split->num_inputs() == 2);
  CHECK(split->num_outputs() == 1);
  CHECK(split->next_edge(0).function == autograd::grad_accumulator(x));
  CHECK(autograd::grad_accumulator(x)->name() == "torch::autograd::AccumulateGrad");
  CHECK_ERROR(split->next_edge(1), "there is no edge 1");
  CHECK_ERROR(autograd::grad_accumulator(halves[0]), "not a leaf");
  CHECK_ERROR(autograd::grad_accumulator(reals(1)), "does not require grad");
}

BACKWARD_TEST("a pass that is asked for wrongly throws, and leaves the graph usable") {
  const Tensor x = leaf({1, 2, 3}), constant = reals({1, 2});
  const Tensor y = x * x;
  CHECK_ERROR(y.backward(), "only for scalar outputs, but tensor 0 has shape [3]");
  CHECK_ERROR(y.backward(constant), "has shape [3], but its gradient has shape [2]");
  CHECK_ERROR(constant.backward(constant), "(shape [2]) does not require grad");
  CHECK_ERROR(Tensor().backward(), "backward: a tensor is undefined");
  CHECK_ERROR(y.sum().backward({}, {}, false, variable_list()), "cannot be empty");
  CHECK_ERROR(y.sum().backward({}, {}, false, variable_list{constant}), "input 0 (shape [2]) does not require grad");
  CHECK_ERROR(autograd::backward({y, y}, {x}), "got 2 tensors and 1 gradients");
  CHECK_ERROR(grad({y.sum()}, {}), "cannot be empty");
  CHECK_ERROR(grad({y.sum()}, {Tensor()}), "grad: a tensor is undefined");
  CHECK_ERROR(y.requires_grad_(false), "only a leaf");
  CHECK_ERROR(arange(3).requires_grad_(), "not int64");
  CHECK_ERROR(constant.retain_grad(), "does not require grad");
  y.sum().backward();
  CHECK_VALUES(x.grad(), {2, 4, 6});
}

TEST_CASE("grad mode guards nest, and concern only their own thread") {
  const Tensor x = leaf(1);
  {
    const NoGradGuard no_grad;
    CHECK_FALSE((x * 2).requires_grad());
    bool elsewhere = false;
    std::thread([&] { elsewhere = (x * 2).requires_grad(); }).join();
    CHECK(elsewhere);
    const AutoGradMode on_again(true);
    CHECK((x * 2).requires_grad());
  }
  CHECK(GradMode::is_enabled());
}

BACKWARD_TEST("an inference tensor can be used afterwards, but not saved or changed") {
  const Tensor x = leaf({1, 2});
  Tensor made, view;
  {
    const InferenceMode inference;
    made = (x * 2).add_(1);
    view = x.view({2, 1});
    const AutoGradMode on_again(true);
    CHECK_FALSE((x * 2).requires_grad());
  }
  CHECK(made.is_inference());
  CHECK(made.view({2, 1}).is_inference());
  CHECK_FALSE(view.is_inference());
  CHECK_ERROR(made * x, "cannot be saved for backward");
  CHECK_ERROR(made.add_(1), "outside InferenceMode");
  CHECK_ERROR(made.requires_grad_(), "inference tensor");
  CHECK_ERROR(made._version(), "inference tensors");
  CHECK_ERROR(view.mul_(2), "made in inference mode");
  (made.clone() * x + made).sum().backward();
  CHECK_VALUES(x.grad(), {3, 5});
}

BACKWARD_TEST("anomaly mode names the node that gives NaN, and where it was made") {
  const Tensor x = leaf(0);
  const auto make_nan = [&] { return x.sqrt() * 0; };
  const Tensor made_before = make_nan();
  {
    const autograd::DetectAnomalyGuard guard;
    CHECK_ERROR(make_nan().backward(), "SqrtBackward0 returned nan values in gradient 0. Traceback of forward");
    CHECK_ERROR(made_before.backward(), "Run the forward pass in anomaly mode too");
    {
      const autograd::DetectAnomalyGuard lenient(/*check_nan=*/false);
      CHECK(grad({make_nan()}, {x})[0].isnan().item<bool>());
    }
    const Tensor slope = grad({x.pow(1.5)}, {x}, {}, true, true)[0];
    CHECK_ERROR(grad({slope}, {x}, {reals(0)}), "That was in the backward of PowBackward0");

    const Tensor y = x.exp();
    y.add_(1);
    CHECK_ERROR(y.backward(), "Traceback of forward, where ExpBackward0 was made");
  }
  make_nan().backward();
  CHECK(x.grad().isnan().item<bool>());
}

BACKWARD_TEST("saved tensors are freed as the pass goes, and all of them by its end") {
  constexpr int64_t kElements = 1000, kBytes = 8 * kElements;
  const Tensor x = zeros({kElements}, kFloat64).requires_grad_();
  const int64_t at_start = memory::stats().live_bytes;
  std::vector<int64_t> live;
  Tensor h = x;
  for (int i = 0; i < 6; ++i) {
    h = h.tanh();
    h.register_hook([&](In) { live.push_back(memory::stats().live_bytes); });
  }
  h = h.sum();
  h.backward();
  REQUIRE(live.size() == 6);
  CHECK(live[1] - live[5] >= 4 * kBytes);
  CHECK(memory::stats().live_bytes - at_start < 2 * kBytes);
}

TEST_CASE("a graph that never runs is freed with its last tensor") {
  const int64_t at_start = memory::stats().live_bytes;
  {
    const Tensor h = leaf({1, 2}).exp();
    h.retain_grad();
    h.add_(h * h).sigmoid_();
    h.select(0, 1).tanh_();
  }
  CHECK(memory::stats().live_bytes == at_start);
}

TEST_CASE("a chain of a million nodes is run and destroyed without deep recursion") {
  const Tensor x = leaf(1);
  Tensor y = x;
  for (int i = 0; i < 1'000'000; ++i) y = y.view({});
  y.backward();
  y.reset();
  CHECK_VALUES(x.grad(), 1);
  CHECK(x.use_count() == 1);
}

BACKWARD_TEST("threads that share leaves, and a retained graph, lose no gradient") {
  constexpr int kThreads = 4, kPasses = 50;
  const Tensor shared = leaf({1, 2});
  const Tensor square = shared * shared;
  std::atomic<int> calls = 0, wrong = 0;
  shared.register_post_accumulate_grad_hook([&](In) { ++calls; });
  std::vector<std::jthread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&] {
      const Tensor own = leaf({1, 1});
      for (int i = 0; i < kPasses; ++i) (square + own * shared).sum().backward({}, /*retain_graph=*/true);
      if (!difference_from(own.grad(), {kPasses, 2 * kPasses}).empty()) ++wrong;
    });
  }
  threads.clear();
  CHECK_VALUES(shared.grad(), {3 * kThreads * kPasses, 5 * kThreads * kPasses});
  CHECK(calls == kThreads * kPasses);
  CHECK(wrong == 0);
}

BACKWARD_TEST("an op on inference tensors alone has no history, even if they require grad") {
  Tensor t;
  {
    const InferenceMode inference;
    t = leaf({{1, 2}, {3, 4}});
  }
  for (const Tensor& result : {t * t, t + t, t.sin(), t.pow(2), t.clamp(0, 1), t.sum(), t.mm(t.t()), t.softmax(0),
                               cat({t, t}), layer_norm(t, {2}), mse_loss(t, t), linear(t, t, t[0])}) {
    CHECK_FALSE(result.requires_grad());
    CHECK_FALSE(result.is_inference());
  }
  CHECK_VALUES(t * t, {{1, 4}, {9, 16}});

  // With a normal tensor, a number, or by way of a copy, the gradient reaches it.
  const Tensor normal = ones({2, 2}, kFloat64);
  (t * normal + t * 2 + t.clone().square() + t.to(kFloat32) + t.index_select(0, tensor({0, 0}))).sum().backward();
  CHECK_VALUES(t.grad(), {{8, 10}, {10, 12}});
  for (const Tensor& result : {t + 2, t - 2, rsub(t, 2), t / 2}) CHECK(result.requires_grad());
  CHECK_ERROR(t * leaf(1), "cannot be saved for backward");
}

TEST_CASE("a view that can no longer be used still says whether it is a leaf") {
  const Tensor base = leaf({1, 2, 3, 4}) * 2, chunk = base.chunk(2)[1];
  Tensor view;
  SECTION("changed in inference mode") {
    const InferenceMode inference;
    view = base.view({2, 2}).add_(1);
  }
  SECTION("changed with grad mode off") {
    const NoGradGuard no_grad;
    view = base.view({2, 2}).add_(1);
  }
  CHECK((view.is_leaf() && view.requires_grad() && !view.retains_grad() && view.output_nr() == 0));
  CHECK((!chunk.is_leaf() && chunk.output_nr() == 1));
  CHECK_ERROR(view.grad_fn(), "cannot be used after it or its base was modified");
  CHECK_ERROR(view * 2, "cannot be used after it or its base was modified");
}

}  // namespace
}  // namespace astern::test
