#include <set>

#include "engine/access.h"
#include "engine/checksum.h"
#include "test/support/autograd.h"

namespace astern::test {
namespace {

using autograd::graph::saved_tensors_hooks;
using Block = std::function<Tensor(In)>;

Tensor plainly(const Block& block, In x) { return block(x); }
Tensor checkpointed(const Block& block, In x) { return checkpoint(block, x); }

struct Cube : Function<Cube> {
  static constexpr bool is_traceable = true;
  static Tensor forward(AutogradContext* context, In x) {
    context->save_for_backward({x});
    return x.pow(3);
  }
  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    return {3 * grads[0] * context->get_saved_variables()[0] * context->get_saved_variables()[0]};
  }
};

BACKWARD_TEST("a checkpoint gives the plain gradients, to backward, grad, inputs and second derivatives") {
  const Tensor x = spread({3, 4}).requires_grad_(), w = spread({4, 4}, -1, 1).requires_grad_();
  int runs = 0;
  const Block block = [&](In h) {
    ++runs;
    return Cube::apply(h.mm(w).tanh_()).mul_(h).sin();
  };
  const auto loss = [&](auto call) { return call(block, call(block, x)).sum(); };
  const variable_list expected = autograd::grad({loss(plainly)}, {x, w});

  runs = 0;
  const variable_list found = autograd::grad({loss(checkpointed)}, {x, w});
  CHECK(runs == 4);
  CHECK_SAME(found[0], expected[0], 1e-13);
  CHECK_SAME(found[1], expected[1], 1e-13);
  CHECK((!x.grad().defined() && !w.grad().defined()));

  const Tensor kept = loss(checkpointed);
  kept.backward({}, /*retain_graph=*/true, false, TensorList(w));
  CHECK(!x.grad().defined());
  kept.backward();
  CHECK_SAME(w.grad(), 2 * expected[1], 1e-13);
  CHECK_ERROR(kept.backward(), "a second time");

  const auto curvature = [&](auto call) {
    return autograd::grad({autograd::grad({loss(call)}, {x}, {}, true, true)[0].square().sum()}, {w})[0];
  };
  CHECK_SAME(curvature(checkpointed), curvature(plainly), 1e-12);
}

BACKWARD_TEST("checkpoints nest, and draw the same random numbers again without moving any stream") {
  const Tensor x = spread({50}).requires_grad_();
  const auto gradient = [&](auto call) {
    manual_seed(7);
    const Generator own(3);
    const Block inner = [&](In h) { return (h * rand_like(h)).sin() * randn({50}, own, kFloat64); };
    const Block outer = [&](In h) { return call(inner, call(inner, h.exp() * rand_like(h)).cos()).tanh(); };
    const Tensor loss = call(outer, x).sum();
    const Tensor between = rand({2}, kFloat64), grad = autograd::grad({loss}, {x})[0];
    return cat({grad, between, rand({2}, kFloat64), rand({2}, own, kFloat64)});
  };
  CHECK_SAME(gradient(checkpointed), gradient(plainly), 1e-13);
}

BACKWARD_TEST("a checkpoint keeps dropout's mask, and updates running statistics once") {
  const Tensor x = spread({8, 3}).requires_grad_();
  const auto outcome = [&](auto call) {
    manual_seed(1);
    nn::BatchNorm1d norm(3);
    norm->to(kFloat64);
    const Block block = [&](In h) { return dropout(norm(h), 0.5, true).sin(); };
    const Tensor grad = autograd::grad({call(block, call(block, x)).sum()}, {x})[0];
    CHECK(norm->num_batches_tracked.item<int64_t>() == 2);
    return cat({grad.flatten(), norm->running_mean, norm->running_var});
  };
  CHECK_SAME(outcome(checkpointed), outcome(plainly), 1e-12);
}

BACKWARD_TEST("a checkpoint takes any arguments and results, and may call backward inside") {
  const Tensor a = leaf({1, 2}), b = leaf({3, 4});
  const auto fn = [](const Tensors& list, const std::optional<Tensor>& none, double scale, const std::string& name) {
    const Tensor slope = autograd::grad({list[0].pow(3).sum()}, {list[0]}, {}, true, true)[0];
    return std::tuple(slope * list[1] * scale, name.size() + none.has_value());
  };
  const auto [y, count] = checkpoint(fn, Tensors{a, b}, std::optional<Tensor>(), 2.0, "abc");
  y.sum().backward();
  CHECK(count == 3);
  CHECK_VALUES(a.grad(), {36, 96});
  CHECK_VALUES(b.grad(), {6, 24});

  const NoGradGuard no_grad;
  CHECK(!checkpoint([](In x) { return x * x; }, a).requires_grad());
}

BACKWARD_TEST("what would make a checkpoint's second run differ is an error") {
  const Tensor x = leaf({1, 2}), bias = leaf({1, 1}), last_bias = leaf({0, 0}), input = x * 1;
  bool is_first = true;
  const auto run = [&](const Block& block, const std::function<void()>& meanwhile) {
    is_first = true;
    const Tensor loss = checkpoint(block, input).sum();
    is_first = false;
    {
      const NoGradGuard no_grad;
      meanwhile();
    }
    return error_of([&] { loss.backward(); });
  };
  const Block layer = [&](In h) { return (h + bias).sin() + last_bias; };
  CHECK(run(layer, [&] { last_bias.add_(1); }) == "no error");
  CHECK_CONTAINS(run(layer, [&] { bias.add_(1); }), "modified by an inplace operation");
  const Tensor captured = bias * 1;
  CHECK_CONTAINS(run([&](In h) { return (h + captured).sin(); }, [&] { captured.add_(1); }), "modified by an inplace");
  CHECK_CONTAINS(run(layer, [&] { input.add_(1); }), "modified by an inplace operation");
  CHECK_CONTAINS(run([&](In h) { return is_first ? h.sin() : h.sin().sin(); }, [] {}), "saved 2 tensors rather than 1");
  CHECK_CONTAINS(run([&](In h) { return h.narrow(0, 0, is_first ? 2 : 1).sin(); }, [] {}), "recomputing that gave");
  CHECK_CONTAINS(run([&](In h) { return is_first ? h.sin() : (h + rand_like(h)).sin(); }, [] {}),
                 "other random numbers");
  CHECK_CONTAINS(run([](In h) { return h.exp().add_(1); }, [] {}), "modified by an inplace operation");
}

BACKWARD_TEST("a checkpoint names the parameter that was written, however the library did that") {
  nn::Linear layer(2, 2);
  const Tensor x = ones({1, 2}).requires_grad_(), earlier_alias = layer->bias.data();
  optim::SGD optimizer({layer->bias}, 0.5);
  const auto frozen_step = compile([&] { optimizer.step(); }, {.frozen = true});
  const std::function<void()> writes[] = {
      [&] { optimizer.step(); },
      frozen_step,
      [&] { earlier_alias.add_(1); },
      [&] { earlier_alias[1] = 7; },
      [&] { _foreach_mul_({earlier_alias}, 2); },
      [&] { layer->bias.set_data(zeros({2})); },
  };
  layer->bias.mutable_grad() = ones({2});
  for (const auto& write : writes) {
    const Tensor loss = checkpointed([&](In h) { return layer(h).sin(); }, x).sum();
    write();
    CHECK_ERROR(loss.backward(), "bias (shape [2]) was");
    CHECK(!x.grad().defined());
  }
}

BACKWARD_TEST("a checkpoint finds a change to anything that its function refers to") {
  const Tensor x = leaf({{1, 2}, {4, 3}});
  Tensor shift = reals({1, 2}), order = tensor({0, 1});
  double scale = 2;
  nn::BatchNorm1d norm(2);
  norm->to(kFloat64);
  const auto error_after = [&](const std::function<void()>& change) {
    const Block block = [&](In h) { return (norm(h) * scale + shift).index_select(1, order * 1).sin(); };
    const Tensor loss = checkpointed([&](In h) { return checkpointed(block, h * 1); }, x).sum();
    change();
    return error_of([&] { autograd::grad({loss}, {x}); });
  };
  CHECK(error_after([] {}) == "no error");
  CHECK(error_after([&] { shift.data().mul_(1), norm(x); }) == "no error");
  CHECK_CONTAINS(error_after([&] { shift.add_(1); }), "a tensor of shape [2] was modified by an inplace operation");
  CHECK_CONTAINS(error_after([&] { x.data().square_(); }), "a tensor of shape [2, 2] was modified");
  const std::string unseen = "A number, a handle or memory";
  CHECK_CONTAINS(error_after([&] { scale = 3; }), unseen);
  CHECK_CONTAINS(error_after([&] { shift = -shift; }), unseen);
  CHECK_CONTAINS(error_after([&] { std::swap(order.data_ptr<int64_t>()[0], order.data_ptr<int64_t>()[1]); }), unseen);
  CHECK_CONTAINS(error_after([&] { norm->eval(); }), "training mode was");
}

TEST_CASE("a checksum changes with any bit, any swap and an even number of signs, but not with the strides") {
  const auto sum_of = [](In t) { return engine::wrap(engine::checksum_of(engine::array_of(t))).item<int64_t>(); };
  for (const Dtype dtype : {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64}) {
    const Tensor x = tensor({{1, 0, 0, 1}, {0, 1, 1, 0}}).to(dtype);
    std::set<int64_t> sums{sum_of(x), sum_of(x.flip(0)), sum_of(x.roll(1, 1))};
    const size_t num_bits = dtype == kBool ? 1 : 8 * x.itemsize();
    for (size_t bit = 0; bit < num_bits; ++bit) {
      const Tensor changed = x.clone();
      for (const size_t element : {1, 6}) {
        static_cast<uint8_t*>(changed.data_ptr())[element * x.itemsize() + bit / 8] ^= 1 << bit % 8;
        sums.insert(sum_of(changed));
      }
    }
    CHECK(sums.size() == 3 + 2 * num_bits);
    CHECK(sum_of(x.t().contiguous().t()) == sum_of(x));
  }
  CHECK(sum_of(tensor({0, 5})) != sum_of(tensor({-1, 5})));
}

BACKWARD_TEST("a checkpoint whose function changes a tensor that it saves throws, unless repeating that is harmless") {
  const Tensor x = leaf(1), w = leaf(4);
  const auto gradient = [&](const std::function<void()>& change) {
    return autograd::grad({checkpointed([&](In h) { return change(), h * w; }, x)}, {x})[0];
  };
  CHECK_VALUES(gradient([&] { w.data().clamp_(-3, 3); }), 3);
  CHECK_ERROR(gradient([&] { w.data().mul_(0.5); }), "changes a tensor that it also saves");
}

BACKWARD_TEST("a checkpoint's runs are compared under hooks that lose nothing") {
  const saved_tensors_hooks copies([](In t) { return t.clone(); }, [](In t) { return t; });
  const Tensor x = leaf(1);
  double scale = 2;
  const Tensor loss = checkpointed([&](In h) { return (h * scale).sin(); }, x);
  CHECK_VALUES(autograd::grad({loss}, {x}, {}, /*retain_graph=*/true)[0], 2 * std::cos(2.0));
  scale = 3;
  CHECK_ERROR(loss.backward(), "gave other values");
}

TEST_CASE("running statistics count as a change to a checkpoint only where its results depend on them") {
  nn::BatchNorm1d norm(2);
  const Tensor x = spread({3, 2}).to(kFloat32).requires_grad_();
  const auto twice = [&](auto call) {
    const Block block = [&](In h) { return norm(h).sin(); };
    return autograd::grad({(call(block, x) * call(block, x * x)).sum()}, {x})[0];
  };
  CHECK_SAME(compile([&] { return twice(checkpointed); }, {.strict = true, .frozen = true})(), twice(plainly), 1e-4);

  norm->eval();
  const saved_tensors_hooks lossy([](In t) { return t + 1e-3; }, [](In t) { return t; });
  const Tensor loss = checkpointed([&](In h) { return norm(h).sin(); }, x).sum();
  norm->running_var.mul_(2);
  CHECK_ERROR(loss.backward(), "running_var");
}

TEST_CASE("where a checkpoint's runs cannot be compared, any change that the library has made is an error") {
  const Tensor w = leaf(0.1);
  optim::SGD optimizer({w}, 1);
  const auto gradient = [&](bool steps) {
    const Tensor loss = checkpointed([&](In h) { return (h + w).sin(); }, reals(0.1) * 1);
    w.mutable_grad() = reals(0);
    if (steps) optimizer.step();
    return autograd::grad({loss}, {w})[0];
  };
  const saved_tensors_hooks lossy([](In t) { return t.to(kFloat32); }, [](In t) { return t.to(kFloat64); });
  CHECK_SAME(gradient(false), reals(std::cos(0.2)), 1e-7);
  CHECK_ERROR(gradient(true), "was modified by an inplace operation");
}

BACKWARD_TEST("a checkpoint's weights cannot be swapped before its backward, and Module::to poisons it") {
  const Tensor x = leaf({{1, 2}}), frozen = counting({2, 2}), bias = leaf({0, 0});
  const Tensor loss = checkpointed([&](In h) { return (h.mm(frozen) + bias).sin(); }, x).sum();
  CHECK_ERROR(swap_tensors(frozen, counting({2, 2})), "is saved for backward");
  CHECK_ERROR(swap_tensors(bias, leaf({1, 1})), "is saved for backward");
  loss.backward();
  swap_tensors(frozen, bias);

  nn::Linear layer(2, 2);
  const Tensor pending = checkpointed([&](In h) { return layer(h).tanh(); }, x.to(kFloat32)).sum();
  layer->to(kFloat64);
  CHECK_ERROR(autograd::grad({pending}, {x}), "poisoned");
}

BACKWARD_TEST("32 checkpointed blocks peak at under a third of the plain run's memory, and leave nothing behind") {
  const Tensor x = ones({256, 16}), w = (eye(16) * 0.9).requires_grad_();
  const Block block = [&](Tensor h) {
    for (int layer = 0; layer < 4; ++layer) h = h.mm(w).tanh();
    return h;
  };
  const auto peak = [&](auto call) {
    const int64_t before = memory::stats().live_bytes;
    memory::reset_peak();
    Tensor h = x;
    for (int i = 0; i < 32; ++i) h = call(block, h);
    h = h.sum();
    autograd::grad({h}, {w});
    h = Tensor();
    CHECK(memory::stats().live_bytes == before);
    return memory::stats().peak_bytes - before;
  };
  CHECK(3 * peak(checkpointed) <= peak(plainly));
}

TEST_CASE("compiled backward calls one node of each checkpoint, fuses the rest, and holds its memory flat") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  const Tensor x = spread({64}).requires_grad_();
  const Block block = [](In h) { return h.sin().exp().cos().tanh(); };
  int64_t live = 0;
  for (int step = 0; step < 1000; ++step) {
    checkpointed(block, checkpointed(block, x)).sum().backward();
    if (step == 1) live = memory::stats().live_bytes;
  }
  CHECK(memory::stats().live_bytes == live);
  CHECK(cache::stats().misses == 1);
  CHECK(last_program()->num_kernels() == 2);
}

BACKWARD_TEST("pack and unpack hooks stand between an op and its backward") {
  const Tensor x = leaf({1, 2});
  Events events;
  Tensor y, z;
  {
    const saved_tensors_hooks as_floats(
        [&](In t) {
          events.emplace_back("pack");
          return std::pair(t.to(kFloat32), t.scalar_type());
        },
        [&](const std::pair<Tensor, Dtype>& packed) {
          events.emplace_back("unpack");
          return packed.first.to(packed.second);
        });
    y = x.pow(3) * 2;
    const saved_tensors_hooks inner([](In t) { return t; }, [](In t) { return t.narrow(0, 0, 1); });
    z = x.sin();
  }
  CHECK(events == Events{"pack"});
  const Tensor slope = autograd::grad({y.sum()}, {x}, {}, true, true)[0];
  CHECK_VALUES(autograd::grad({slope.sum()}, {x})[0], {12, 24});
  y.sum().backward();
  CHECK_VALUES(x.grad(), {6, 24});
  CHECK(events == Events{"pack", "unpack", "unpack"});
  CHECK_ERROR(y.sum().backward(), "a second time");
  CHECK_ERROR(z.sum().backward(), "tensor that was float64 [2], but unpacking or recomputing that gave float64 [1]");
}

BACKWARD_TEST("a packed tensor may change in place only if the hook kept a copy") {
  const Tensor x = leaf({2});
  const auto gradient = [&](const Block& pack) {
    const saved_tensors_hooks hooks(pack, [](In t) { return t; });
    const Tensor h = x * 1, y = h * h;
    h.mul_(5);
    return autograd::grad({y}, {x})[0];
  };
  CHECK_VALUES(gradient([](In t) { return t.clone(); }), {4});
  CHECK_ERROR(gradient([](In t) { return t; }), "modified by an inplace operation");
  CHECK_ERROR(gradient([](In t) { return t.mul_(2); }), "a pack hook has changed its tensor");
}

}  // namespace
}  // namespace astern::test
