#include "test/support/autograd.h"

namespace astern::test {
namespace {

BACKWARD_TEST("a swap exchanges everything but the hooks, as seen through every handle") {
  const Tensor a = leaf({1, 2}), b = ones({2, 3}, kInt32), other_handle = a;
  int calls = 0;
  a.register_hook([&](In) { ++calls; });
  (a * 3).sum().backward();
  swap_tensors(a, b);
  CHECK_SAME(other_handle, ones({2, 3}, kInt32));
  CHECK((!a.requires_grad() && !a.grad().defined() && b.requires_grad()));
  CHECK_VALUES(b.grad(), {3, 3});
  (b * b).sum().backward();
  CHECK_VALUES(b.grad(), {5, 7});
  CHECK(calls == 1);
  swap_tensors(a, leaf({5}));
  a.exp().backward();
  CHECK(calls == 2);
}

BACKWARD_TEST("after a swap the old graph is poisoned, and a new one works") {
  const Tensor a = leaf({1, 2}), b = leaf({3, 4});
  const Tensor old = (a * 2).sum();
  old.backward();
  swap_tensors(a, b);
  CHECK_ERROR(old.backward(), "poisoned by swap_tensors");
  CHECK_ERROR(old.backward(), "before the forward pass, not between forward and backward");
  CHECK_ERROR(autograd::grad({old}, {a}, {}, true, false, /*allow_unused=*/true), "poisoned");
  CHECK_ERROR(old.backward({}, true, false, TensorList(a)), "poisoned");
  CHECK(!a.grad().defined());
  (a * a).sum().backward();
  CHECK_VALUES(a.grad(), {6, 8});
  CHECK_VALUES(b.grad(), {2, 2});
}

BACKWARD_TEST("a refused swap changes and poisons nothing, and says what holds the tensor") {
  const Tensor a = leaf({{1, 2}}), b = leaf({3});
  const Tensor through_b = b * 2;
  CHECK_ERROR(swap_tensors(b, a * 2), "second tensor (shape [1, 2]) is not a leaf: it came from MulBackward1");
  CHECK_ERROR(swap_tensors(b, Tensor()), "undefined");
  {
    const Tensor view = a.view({2});
    CHECK_ERROR(swap_tensors(b, a), "has 1 live view");
  }
  const Tensor saves_it = (a * a).sum(), saves_a_view = leaf({{1, 1}}).mm(a.t()).sum();
  saves_it.backward({}, /*retain_graph=*/true);
  CHECK_ERROR(swap_tensors(a, b), "is saved for backward 3 time");
  saves_it.backward();
  CHECK_ERROR(swap_tensors(a, b), "is saved for backward 1 time");
  saves_a_view.backward();
  through_b.backward();
  CHECK_VALUES(a.grad(), {{5, 9}});
  CHECK_VALUES(b.grad(), {2});
  swap_tensors(a, b);
  CHECK_VALUES(a.detach(), {3});
}

BACKWARD_TEST("a weight that is swapped between passes is the one that is used") {
  const Tensor x = leaf({1}), weight = leaf({2});
  (x * weight).backward();
  swap_tensors(weight, leaf({10}));
  (x * weight).backward();
  CHECK_VALUES(x.grad(), {12});
  CHECK_VALUES(weight.grad(), {1});
}

BACKWARD_TEST("a module changes dtype while an old output lives, and trains on with its optimiser and hooks") {
  nn::Linear layer(3, 2);
  optim::SGD optimizer(layer->parameters(), optim::SGDOptions(0.1).momentum(0.5));
  int calls = 0;
  layer->weight.register_hook([&](In) { ++calls; });
  const Tensor x = spread({4, 3}).requires_grad_();
  const auto step = [&](Dtype dtype) {
    optimizer.zero_grad();
    const Tensor loss = layer(x.to(dtype)).square().mean();
    loss.backward();
    optimizer.step();
    return loss;
  };
  const Tensor first = step(kFloat32), pending = layer(x.to(kFloat32)).sum(), view = layer->weight.t();

  layer->to(kFloat64);
  CHECK(layer->weight.grad().dtype() == kFloat64);
  CHECK_ERROR(pending.backward(), "poisoned");
  CHECK_ERROR(view.sum().backward(), "poisoned");
  Tensor last;
  for (int i = 0; i < 5; ++i) last = step(kFloat64);
  CHECK(last.item<double>() < first.item<double>());
  CHECK(calls == 6);
}

}  // namespace
}  // namespace astern::test
