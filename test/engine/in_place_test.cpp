// How changing a tensor, a view or a base changes histories and version counters.
#include "test/support/autograd.h"

namespace astern::test {
namespace {

TEST_CASE("a tensor shares its version with its views and what is detached from it, but not with data()") {
  const Tensor base = counting({2, 2});
  const int64_t before = base._version();
  const Tensor view = base.t().select(0, 1);
  CHECK(view.is_view());
  CHECK(view._base().is_same(base));
  CHECK_FALSE(base.is_view());
  CHECK_ERROR(base._base(), "not a view");
  view.add_(1);
  base.detach().mul_(2);
  base.tensor_data().neg_();
  base.data().neg_();
  CHECK(base._version() == before + 3);
  CHECK(view._version() == before + 3);
  CHECK_VALUES(base, {{2, 6}, {6, 10}});
}

BACKWARD_TEST("a saved tensor that is changed by any route makes backward throw") {
  using Change = void (*)(In);
  for (const Change change : std::initializer_list<Change>{
           [](In t) { t.add_(1); },
           [](In t) { t[0] = 5; },
           [](In t) { t.detach().zero_(); },
           [](In t) { t.unsqueeze_(0); },
           [](In t) { t.mul_(t); },
       }) {
    const Tensor x = leaf({1, 2});
    const Tensor operand = x * 1, result = x.exp();
    const Tensor from_operand = operand.sin().sum(), from_result = result.sum();
    change(operand);
    change(result);
    CHECK_ERROR(from_operand.backward(),
                "SinBackward0: its saved operand, a float64 tensor of shape [2], was modified");
    CHECK_ERROR(from_result.backward(), "ExpBackward0: its saved result");
    CHECK_FALSE(x.grad().defined());
  }
}

BACKWARD_TEST("an operand that no gradient needs may be changed") {
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 1;
  const Tensor loss = (h * reals({3, 4})).sum();
  h.zero_();
  loss.backward();
  CHECK_VALUES(x.grad(), {3, 4});
}

BACKWARD_TEST("a weight that is updated between forward and backward is an error") {
  const Tensor w = leaf(2);
  const Tensor loss = w * w;
  {
    const NoGradGuard no_grad;
    w.sub_(1);
  }
  CHECK_ERROR(loss.backward(), "it is at version 1, and was saved at version 0");
}

BACKWARD_TEST("an in-place op gives its target a history, even one that had none") {
  const Tensor x = leaf({1, 2}), target = reals({3, 4});
  target.mul_(x).add_(x);
  CHECK(target.grad_fn()->name() == "AddBackward0");
  CHECK_FALSE(target.is_leaf());
  target.sum().backward();
  CHECK_VALUES(x.grad(), {4, 5});
}

BACKWARD_TEST("changing a view changes the history of its base and of the other views") {
  const Tensor x = leaf({{1, 2}, {3, 4}}), y = leaf({10, 20});
  const Tensor base = x * 1;
  const Tensor row = base[0], column = base.select(1, 1);
  row.mul_(y);
  CHECK(base.grad_fn()->name() == "torch::autograd::CopySlices");
  CHECK(row.grad_fn()->name() == "AsStridedBackward0");
  CHECK(column.grad_fn()->name() == "AsStridedBackward0");
  column.sum().backward();
  CHECK_VALUES(x.grad(), {{0, 20}, {0, 1}});
  CHECK_VALUES(y.grad(), {0, 2});
}

BACKWARD_TEST("a change through a view can be gone through again only if the graph is retained") {
  const Tensor x = leaf({1, 2});
  const Tensor base = x.clone();
  base[0].zero_();
  base.sum().backward({}, /*retain_graph=*/true);
  base.sum().backward();
  CHECK_ERROR(base.sum().backward(), "CopySlices: cannot run backward through this graph a second time");
  CHECK_VALUES(x.grad(), {0, 2});
}

BACKWARD_TEST("views of a buffer come to require grad when a part of it is filled") {
  const Tensor x = leaf({1, 2}), buffer = zeros({2, 2}, kFloat64);
  const Tensor diagonal = buffer.diagonal();
  CHECK_FALSE(diagonal.requires_grad());
  buffer[1] = x * x;
  CHECK(diagonal.requires_grad());
  diagonal.sum().backward();
  CHECK_VALUES(x.grad(), {0, 4});
}

BACKWARD_TEST("a view that was changed in place, and its base, see the second derivative of the result that it saved") {
  const Tensor x = leaf({0.5, 1}), base = x * 1, view = base.narrow(0, 0, 1).tanh_();
  const Tensor slope = autograd::grad({view.square().sum()}, {x}, {}, true, true)[0];
  const variable_list grads = autograd::grad({slope.sum()}, {view, base, x});
  const double y = std::tanh(0.5), by_view = 2 - 6 * y * y;
  CHECK_VALUES(cat(grads), {by_view, by_view, 0.0, by_view * (1 - y * y), 0.0});
}

BACKWARD_TEST("changes through views have the right first and second derivatives") {
  using Program = Tensor (*)(In base, In other);
  const std::initializer_list<Program> programs{
      [](In b, In v) { return b[1].mul_(v)._base(); },
      [](In b, In v) { return b.t().narrow(1, 1, 1).squeeze(1).add_(v * v).tanh_() * b[0]; },
      [](In b, In v) {
        const Tensor early = b.slice(1, 0, 3, 2);
        b.mul_(v);
        return early * early;
      },
      [](In b, In v) {
        const Tensor repeated = b[0].expand({2, 3});
        b.select(1, 2).mul_(v[0]);
        return repeated * b;
      },
      [](In b, In v) {
        const Tensor flat = b.view({-1});
        flat.slice(0, 1) = flat.slice(0, 0, -1).clone() * v[1];
        return b * b;
      },
      [](In b, In v) {
        const Tensor transposed = b.t().clone();
        transposed.diagonal().copy_(v.narrow(0, 0, 2).square());
        transposed[2].zero_();
        return transposed.exp();
      },
      [](In b, In v) { return b.t_().mul_(v.unsqueeze(1)).unsqueeze_(0); },
  };
  for (const Program& program : programs) {
    CAPTURE(&program - programs.begin());
    const auto run = [&](const variable_list& in) { return program(in[0].clone(), in[1]); };
    const variable_list inputs{spread({2, 3}).requires_grad_(), spread({3}).requires_grad_()};
    CHECK(autograd::gradcheck(run, inputs));
    CHECK(autograd::gradgradcheck(run, inputs));
  }
}

BACKWARD_TEST("a retained gradient is that of the tensor's latest value") {
  const Tensor x = leaf({1, 2});
  const Tensor base = x * 1;
  const Tensor view = base.narrow(0, 0, 1);
  base.retain_grad();
  view.retain_grad();
  base.mul_(2).mul_(5);
  (view * 3).sum().backward();
  CHECK_VALUES(view.grad(), {3});
  CHECK_VALUES(base.grad(), {3, 0});
  CHECK_VALUES(x.grad(), {30, 0});
}

TEST_CASE("a change that autograd could not record throws, and changes nothing") {
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 1;
  const variable_list halves = h.chunk(2);
  Tensor unrecorded;
  {
    const NoGradGuard no_grad;
    unrecorded = h.view({2, 1});
  }
  CHECK_ERROR(x.add_(1), "add_: a leaf Variable that requires grad (shape [2])");
  CHECK_ERROR(x[0].add_(1), "a view of a leaf");
  CHECK_ERROR(halves[0].add_(1), "returns several views");
  CHECK_ERROR(halves[0].view({}).add_(1), "returns several views");
  CHECK_ERROR(unrecorded.add_(1), "made with grad mode off");
  CHECK_ERROR(h.expand({2, 2}).add_(1), "share one memory location");
  CHECK_ERROR(h.add_(counting({2, 2})), "[2, 2]");
  CHECK_ERROR(h[0].detach_(), "cannot be detached in place");
  CHECK_VALUES(x, {1, 2});
  CHECK_VALUES(h, {1, 2});
  CHECK(h._version() == 0);

  h.add_(1);
  CHECK_ERROR(halves[1] * 2, "cannot be used after it or its base was modified");
}

BACKWARD_TEST("detach cuts the graph, and detach_ makes a tensor a leaf") {
  const Tensor x = leaf(3);
  const Tensor h = x * 2;
  const Tensor before = h + x.detach() * x;
  h.detach_();
  CHECK(h.is_leaf());
  CHECK_FALSE(h.requires_grad());
  (before + h * x).backward();
  CHECK_VALUES(x.grad(), 11);
}

BACKWARD_TEST("set_data is seen through every handle, and by a graph that saved the leaf") {
  const Tensor w = leaf({1, 2});
  const Tensor loss = (w * w).sum();
  w.set_data(reals({5, 6}));
  CHECK(w.is_leaf());
  CHECK(w._version() == 0);
  loss.backward();
  CHECK_VALUES(w.grad(), {10, 12});
  CHECK_ERROR(w.set_data(arange(2)), "must stay floating point");
  CHECK_ERROR(w.set_data(Tensor()), "set_data: a tensor is undefined");
}

BACKWARD_TEST("after set_data with another shape and dtype, a new graph works and the old one throws") {
  const Tensor w = leaf({1, 2});
  const Tensor old_loss = w.sum();
  w.set_data(ones({3}));
  (w * 2).sum().backward();
  CHECK_SAME(w.grad(), full({3}, 2.0));
  CHECK_ERROR(old_loss.backward(), "the gradient is float64 [2], but its leaf is now float32 [3]");
}

}  // namespace
}  // namespace astern::test
