// When hooks run, what they see, and what they may do.
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using autograd::grad;
using autograd::grad_accumulator;
using Grads = const variable_list&;

// A hook of any kind that notes that it ran.
auto note(Events& events, std::string event) {
  return [&events, event = std::move(event)](const auto&...) { events.push_back(event); };
}

// Registered in the reverse of the order in which they run.
void note_all_kinds(Events& events, In weight, const std::string& name) {
  grad_accumulator(weight)->register_hook(note(events, name + " post"));
  weight.register_post_accumulate_grad_hook(note(events, name + " accumulated"));
  grad_accumulator(weight)->register_prehook(note(events, name + " pre"));
  weight.register_hook(note(events, name + " tensor"));
}

BACKWARD_TEST("each weight's hooks run, in a fixed order, as soon as its gradient is ready") {
  Events events, expected;
  Tensor h = reals({{1, 2}});
  for (const std::string name : {"0", "1", "2", "3"}) {
    const Tensor weight = counting({2, 2}).requires_grad_();
    note_all_kinds(events, weight, name);
    h = h.mm(weight);
    h.grad_fn()->register_hook(note(events, name + " layer post"));
    h.grad_fn()->register_prehook(note(events, name + " layer pre"));
    h.register_hook(note(events, name + " output"));
    expected.insert(expected.begin(), {name + " output", name + " layer pre", name + " layer post", name + " tensor",
                                       name + " pre", name + " accumulated", name + " post"});
  }
  h.sum().backward();
  CHECK(events == expected);
}

BACKWARD_TEST("branches run latest first, and the leaves of one node in the order of its operands") {
  Events events;
  const variable_list leaves{leaf({1}), leaf({2}), leaf({3})};
  for (size_t i = 0; i < leaves.size(); ++i) leaves[i].register_hook(note(events, std::to_string(i)));
  const Tensor first = leaves[1] * 2, second = leaves[2] * 2, third = leaves[0] * 2;
  (second + third + first).backward();
  CHECK(events == Events{"0", "2", "1"});
  events.clear();
  cat(leaves).sum().backward();
  CHECK(events == Events{"0", "1", "2"});
}

BACKWARD_TEST("each hook sees what the one before returned, and .grad changes between the right two") {
  const Tensor x = leaf(2), w = leaf(3);
  const Tensor y = x * w;
  y.register_hook([](In g) { return g + 1; });
  y.register_hook([](In) { return Tensor(); });
  y.register_hook([](In g) { return g * 5; });
  y.grad_fn()->register_prehook([](Grads outputs) { return variable_list{outputs[0] + 1}; });
  y.grad_fn()->register_hook(
      [](Grads inputs, Grads outputs) { return variable_list{inputs[0] + outputs[0], Tensor()}; });
  grad_accumulator(x)->register_prehook([&](Grads outputs) {
    CHECK_FALSE(x.grad().defined());
    return variable_list{outputs[0] * 2};
  });
  x.register_post_accumulate_grad_hook([&](In parameter) {
    CHECK(parameter.is_same(x));
    parameter.grad().add_(1);
  });
  variable_list seen;
  grad_accumulator(x)->register_hook([&](Grads inputs, Grads outputs) {
    CHECK(inputs.empty());
    seen = outputs;
  });
  y.backward();
  CHECK_VALUES(seen.at(0), 88);
  CHECK_VALUES(x.grad(), 89);
  CHECK_FALSE(w.grad().defined());
}

BACKWARD_TEST("a hook runs on every pass, with its closure as it is then") {
  const Tensor x = leaf({1, 2});
  double scale = 0;
  int calls = 0;
  x.register_hook([&](In g) { return g * scale; });
  for (const double value : {1, 2, 3}) {
    scale = value;
    x.mutable_grad().reset();
    const Tensor square = x * x;
    square.grad_fn()->register_hook([&](Grads, Grads) { ++calls; });
    square.sum().backward();
    CHECK_VALUES(x.grad(), {2 * value, 4 * value});
  }
  CHECK(calls == 3);
}

BACKWARD_TEST("a post-accumulate-grad hook may change .grad, or step and clear it") {
  const Tensor halved = leaf(1), stepped = leaf(8);
  halved.register_post_accumulate_grad_hook([](In p) { p.grad().div_(2); });
  stepped.register_post_accumulate_grad_hook([](In p) {
    p.sub_(p.grad() / 4);
    p.mutable_grad() = Tensor();
  });
  double expected = 0;
  for (int pass = 1; pass <= 5; ++pass) {
    (halved * pass + stepped * stepped).backward();
    expected = (expected + pass) / 2;
    CHECK_VALUES(halved.grad(), expected);
  }
  CHECK_VALUES(stepped, 0.25);
  CHECK_FALSE(stepped.grad().defined());
}

BACKWARD_TEST("a gradient that a hook keeps is never written to afterwards") {
  const Tensor x = leaf({1, 2});
  variable_list kept;
  for (const double scale : {1, 2, 3}) {
    const Tensor h = x + 1;
    h.register_hook([&](In g) { kept.push_back(g); });
    (x * x + h * scale).sum().backward();
  }
  CHECK_VALUES(stack(kept), {{1, 1}, {2, 2}, {3, 3}});
  CHECK_VALUES(x.grad(), {12, 18});
}

BACKWARD_TEST("a hook may change its gradient in place, or return a tensor that it keeps") {
  const Tensor x = leaf({1, 2}), replacement = reals({5, 6});
  const Tensor h = x * 2;
  h.register_hook([](In g) { g.clamp_(0, 5); });
  (h * h).sum().backward();
  CHECK_VALUES(x.grad(), {8, 10});

  const Tensor y = leaf({1, 2});
  y.register_hook([&](In) { return Tensor(replacement); });
  for (int pass = 0; pass < 2; ++pass) y.sum().backward();
  CHECK_VALUES(y.grad(), {10, 12});
  CHECK_VALUES(replacement, {5, 6});
}

BACKWARD_TEST("hooks run with undefined gradients too, but may not define them") {
  Events events;
  const Tensor x = leaf({1, 2});
  note_all_kinds(events, x, "x");
  x.register_hook([](In g) { return g; });
  DropGradient::apply(x).sum().backward();
  CHECK(events == Events{"x tensor", "x pre", "x accumulated", "x post"});
  CHECK_FALSE(x.grad().defined());

  const variable_list halves = x.chunk(2);
  std::vector<bool> defined;
  for (const Tensor& half : halves) half.register_hook([&](In g) { defined.push_back(g.defined()); });
  halves[0].backward();
  CHECK(defined == std::vector{true, false});
  halves[1].register_hook([](In) { return reals({1}); });
  CHECK_ERROR(halves[0].backward(), "in place of an undefined gradient");
}

BACKWARD_TEST("grad runs a leaf's tensor hooks, but not its accumulator's") {
  Events events;
  const Tensor x = leaf(1), w = leaf(2);
  note_all_kinds(events, x, "x");
  note_all_kinds(events, w, "w");
  x.register_hook([](In g) { return g * 10; });
  const Tensor y = x * w;
  y.grad_fn()->register_hook([&](Grads inputs, Grads) { events.push_back(inputs[1].defined() ? "both" : "only x"); });
  CHECK_VALUES(grad({y}, {x})[0], 20);
  CHECK(events == Events{"only x", "x tensor"});
}

BACKWARD_TEST("grad gives an intermediate's gradient after its hooks, unless the pass goes on below it") {
  const Tensor x = leaf(3);
  const Tensor h = x * 2;
  h.register_hook([](In g) { return g * 10; });
  CHECK_VALUES(grad({h * 1}, {h})[0], 10);
  CHECK_VALUES(stack(grad({h * 1}, {h, x})), {1, 20});
}

BACKWARD_TEST("hooks run on the calling thread, and are recorded only with create_graph") {
  const Tensor x = leaf(2);
  const Tensor y = x * x;
  std::vector<bool> modes;
  y.register_hook([&, caller = std::this_thread::get_id()](In g) {
    CHECK(std::this_thread::get_id() == caller);
    modes.push_back(GradMode::is_enabled());
    return g * x;
  });
  grad({y}, {x}, {}, /*retain_graph=*/true);
  const Tensor slope = grad({y}, {x}, {}, {}, /*create_graph=*/true)[0];
  CHECK(modes == std::vector{false, true});
  CHECK_VALUES(grad({slope}, {x})[0], 8);
}

BACKWARD_TEST("a hook sees the gradient of the value that its tensor had when it was registered") {
  const Tensor h = leaf(1) * 1;
  variable_list seen;
  const auto keep = [&](In g) { seen.push_back(g); };
  h.register_hook(keep);
  h.retain_grad();
  h.mul_(2).register_hook(keep);
  h.mul_(3).register_hook(keep);
  (h * 5).backward();
  CHECK_VALUES(stack(seen), {5, 15, 30});
  CHECK_VALUES(h.grad(), 5);
}

BACKWARD_TEST("a hook on a view never runs if the view or its base changes before the view is used") {
  for (const bool through_view : {false, true}) {
    Events events;
    const Tensor base = leaf({1, 2}) * 1;
    const Tensor view = base[0];
    view.register_hook(note(events, "early"));
    base.register_hook(note(events, "base"));
    (through_view ? view : base).mul_(2);
    view.register_hook(note(events, "late"));
    view.backward();
    CHECK(events == Events{"late", "base"});
  }
}

BACKWARD_TEST("a hook on a view still runs after the view is reshaped in place, and sees the old shape") {
  const Tensor view = (leaf({{1, 2}}) * 1).narrow(0, 0, 1);
  Tensor seen;
  view.register_hook([&](In g) { seen = g; });
  view.t_().backward(reals({{3}, {4}}));
  CHECK_VALUES(seen, {{3, 4}});
}

BACKWARD_TEST("a hook is removed by its handle or its number, and stays if the handle is dropped") {
  Events events;
  const Tensor x = leaf(1);
  const HookHandle first = x.register_hook(note(events, "first"));
  const unsigned second = x.register_hook(note(events, "second"));
  const HookHandle third = x.register_hook(note(events, "third"));
  x.register_hook(note(events, "kept"));
  CHECK(second == 1);
  first.remove();
  first.remove();
  x.remove_hook(second);
  x.remove_hook(third);
  x.remove_hook(x.register_post_accumulate_grad_hook(note(events, "accumulated")));
  grad_accumulator(x)->register_prehook(note(events, "pre")).remove();
  grad_accumulator(x)->register_hook(note(events, "post")).remove();
  x.backward();
  CHECK(events == Events{"kept"});
  CHECK_ERROR(x.remove_hook(4), "Invalid index 4");
  static_assert(!std::is_constructible_v<bool, HookHandle>);
}

TEST_CASE("a closure is freed when its hook is removed or its tensor dies, and the handle may outlive both") {
  const auto token = std::make_shared<int>();
  Tensor x = leaf(1);
  const HookHandle removed = x.register_hook([token](In) {});
  const HookHandle orphan = x.register_hook([token](In) {});
  (x * 2).register_hook([token](In) {});
  CHECK(token.use_count() == 3);
  removed.remove();
  CHECK(token.use_count() == 2);
  x.reset();
  CHECK(token.use_count() == 1);
  orphan.remove();
  HookHandle().remove();
}

BACKWARD_TEST("a hook that is added or removed during a pass takes effect in that pass") {
  Events events;
  const Tensor x = leaf(1);
  const Tensor h = x * 2, y = h * 3;
  const HookHandle doomed = h.register_hook(note(events, "doomed"));
  HookHandle once;
  once = y.register_hook([&](In) {
    once.remove();
    events.push_back("once");
    doomed.remove();
    x.register_hook([](In g) { return g * 10; });
    y.grad_fn()->register_hook(note(events, "post"));
    y.register_hook(note(events, "next pass"));
  });
  y.backward({}, true);
  CHECK(events == Events{"once", "post"});
  CHECK_VALUES(x.grad(), 60);
  y.backward();
  CHECK(events == Events{"once", "post", "next pass", "post"});
}

BACKWARD_TEST("later nodes use a weight that a hook changed through data(), and refuse one changed openly") {
  const Tensor x = leaf(1), w = leaf(2);
  const Tensor quietly = x * w;
  quietly.register_hook([&](In) { w.data().fill_(7); });
  (quietly * w).backward();
  CHECK_VALUES(x.grad(), 14);

  const Tensor openly = x * w;
  openly.register_hook([&](In) { w.fill_(3); });
  CHECK_ERROR(openly.backward(), "modified by an inplace operation");
}

BACKWARD_TEST("a pre-hook may refill a parameter that was emptied after forward") {
  const Tensor x = leaf({1, 2}), w = leaf({3, 4});
  const Tensor y = x * w, stored = w.data();
  w.set_data(empty({0}, kFloat64));
  y.grad_fn()->register_prehook([&](Grads) { w.set_data(stored); });
  y.sum().backward();
  CHECK_VALUES(x.grad(), {3, 4});
  CHECK_VALUES(w.grad(), {1, 2});
}

BACKWARD_TEST("a hook may run another backward pass, into the same leaf") {
  const Tensor x = leaf(2);
  const auto inner_pass = [&](In) {
    const AutoGradMode record(true);
    (x * 100).backward();
  };
  const Tensor y = x * x;
  y.register_hook(inner_pass);
  HookHandle once;
  once = x.register_post_accumulate_grad_hook([&](In parameter) {
    once.remove();
    inner_pass(parameter);
  });
  y.backward();
  CHECK_VALUES(x.grad(), 204);
}

BACKWARD_TEST("a hook that throws stops the pass there, and the next pass is unharmed") {
  const Tensor early = leaf(2), middle = leaf(3), late = leaf(5);
  int countdown = 0;
  const auto may_throw = [&](const auto&...) {
    if (--countdown == 0) throw std::out_of_range("stop");
  };
  middle.register_hook(may_throw);
  grad_accumulator(middle)->register_prehook(may_throw);
  middle.register_post_accumulate_grad_hook(may_throw);
  grad_accumulator(middle)->register_hook(may_throw);
  for (const int failing : {1, 2, 3, 4}) {
    countdown = failing;
    for (const Tensor& weight : {early, middle, late}) weight.mutable_grad().reset();
    CHECK_THROWS_AS((late.square() * middle * early).backward(), std::out_of_range);
    CHECK_VALUES(early.grad(), 75);
    CHECK(middle.grad().defined() == (failing > 2));
    CHECK_FALSE(late.grad().defined());
    CHECK(GradMode::is_enabled());
  }
  (late.square() * middle * early).backward();
  CHECK_VALUES(stack({early.grad(), middle.grad(), late.grad()}), {150, 100, 60});
}

BACKWARD_TEST("a wrong replacement is an error that names the hook, its node and both shapes") {
  const Tensor x = leaf({1, 2});
  const auto error_with = [&](const std::function<void(In)>& register_on) {
    const Tensor y = x.exp();
    register_on(y);
    return error_of([&] { y.sum().backward(); });
  };
  CHECK(error_with([](In y) { y.register_hook([](In g) { return g.expand({3, 2}); }, "widen"); }) ==
        "the tensor hook \"widen\" of node 1 (ExpBackward0) has changed the size of a gradient: it was given float64 "
        "[2] and returned float64 [3, 2]");
  CHECK_CONTAINS(error_with([](In y) { y.register_hook([](In g) { return g.to(kFloat32); }); }),
                 "the type of a gradient: it was given float64 [2] and returned float32 [2]");
  CHECK_CONTAINS(error_with([](In y) { y.register_hook([](In g) { g.unsqueeze_(0); }); }), "returned float64 [1, 2]");
  CHECK_CONTAINS(error_with([](In y) { y.grad_fn()->register_prehook([](Grads g) { return Tensors{g[0].sum()}; }); }),
                 "pre-hook of node 1 (ExpBackward0) has changed the size");
  CHECK_CONTAINS(error_with([](In y) { y.grad_fn()->register_hook([](Grads g, Grads) { return Tensors{g[0][0]}; }); }),
                 "post-hook of node 1 (ExpBackward0) has changed the size");
  CHECK_CONTAINS(error_with([](In y) { y.grad_fn()->register_prehook([](Grads) { return Tensors(); }); }),
                 "returned 0 gradients in place of 1");
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("a hook that could never run is refused") {
  const Tensor x = leaf(1);
  const auto nothing = [](In) {};
  CHECK_ERROR(reals({1, 2}).register_hook(nothing), "(shape [2]) does not require grad");
  CHECK_ERROR(Tensor().register_hook(nothing), "undefined");
  CHECK_ERROR(x.exp().register_post_accumulate_grad_hook(nothing), "came from ExpBackward0");
  CHECK_ERROR(x.register_hook(std::function<void(Tensor)>()), "null or empty");
  CHECK_ERROR(x.register_hook(std::shared_ptr<Hook>()), "null or empty");
}

}  // namespace
}  // namespace astern::test
