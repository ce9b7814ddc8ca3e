// What a miss says: which node, parameter or input, what it was, and what it is now.
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

struct Net : nn::Module {
  Tensor loss(In x) { return fc2(fc1(x).tanh()).sum(); }

  nn::Linear fc1 = register_module("fc1", nn::Linear(3, 4)), fc2 = register_module("fc2", nn::Linear(4, 2));
};

TEST_CASE_METHOD(Compiled, "a miss of a backward pass names the parameter") {
  Net net;
  net.loss(ones({8, 3})).backward();
  const auto miss_with = [&](In x) { return net.loss(x).backward(), cache::last_miss(); };

  SECTION("whose input has other strides") {
    CHECK_CONTAINS(miss_with(ones({3, 8}).t()), "(AddmmBackward0, fc1.weight): saved tensor was float32 [8, 3], now");
  }
  SECTION("that was frozen") {
    net.fc1->bias.requires_grad_(false);
    CHECK_CONTAINS(miss_with(ones({8, 3})), "input that needs no gradient in place of input float32 [4] (fc1.bias)");
  }
  SECTION("that has gained or lost a hook") {
    const HookHandle hook = net.fc2->weight.register_hook([](In) {}, "clip");
    cache::clear();
    net.loss(ones({8, 3})).backward();
    CHECK_CONTAINS(log, "lifted tensor hook \"clip\" of node 4 (AccumulateGrad, fc2.weight)");
    hook.remove();
    CHECK_CONTAINS(miss_with(ones({8, 3})), "(AccumulateGrad, fc2.weight): hook (tensor hook, ordinary, clip) is gone");
  }
}

TEST_CASE_METHOD(Compiled, "a parameter is named by its path, whenever its module was registered") {
  nn::Module outer;
  const auto list = outer.register_module("blocks", nn::ModuleList());
  const auto net = std::make_shared<Net>();
  list->push_back(net);
  const auto loss = strictly([&](In x) { net->loss(x).backward(); });
  loss(ones({8, 3}));
  net->fc2->bias.requires_grad_(false);
  loss(ones({8, 3}));
  CHECK_CONTAINS(cache::last_miss(), "needs no gradient in place of input float32 [2] (blocks.0.fc2.bias)");
}

TEST_CASE_METHOD(Compiled, "a module's backward hooks are named by its path") {
  Net net;
  net.fc2->register_full_backward_hook([](nn::Module&, const variable_list&, const variable_list&) {});
  net.loss(ones({8, 3})).backward();
  CHECK_CONTAINS(log, "pre-hook \"outputs of fc2\"");
  CHECK_CONTAINS(log, "pre-hook \"inputs of fc2\"");
}

TEST_CASE_METHOD(Compiled, "a miss names the option of a spatial op that has changed") {
  const Tensor x = ones({1, 1, 4, 4}).requires_grad_();
  for (const int64_t kernel : {3, 4}) avg_pool2d(x, {3, kernel}, 2).sum().backward();
  CHECK_CONTAINS(cache::last_miss(), "along spatial dimension 1; kernel_size was 3, now 4");
  for (const bool aligns : {false, true}) upsample_linear1d(x[0], {8}, aligns).sum().backward();
  CHECK_CONTAINS(cache::last_miss(), "align_corners was false, now true");
}

TEST_CASE_METHOD(Compiled, "a miss is explained against the nearest entry, not the latest") {
  const Tensor w = leaf({1, 2});
  (ones({8, 2}) * w).exp().sum().backward();
  (ones({6, 2}) * w).sin().sum().backward();
  (ones({6, 2}) * w).exp().sum().backward();
  CHECK_CONTAINS(cache::last_miss(), "input was float64 [8, 2], now float64 [6, 2]");
}

TEST_CASE_METHOD(Compiled, "a miss tells of dtypes, graph structure, attributes and aliasing") {
  const Tensor x = leaf({1, 2});
  x.pow(3).sum().backward();
  SECTION("dtype") {
    ones({2}).requires_grad_().pow(3).sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "input was float64 [2], now float32 [2]");
  }
  SECTION("structure") {
    x.exp().sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "node was 1 (PowBackward0), now 1 (ExpBackward0)");
  }
  SECTION("attribute") {
    x.pow(4).sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "node 1 (PowBackward0): exponent was 3, now 4");
  }
  SECTION("aliasing") {
    const auto add = strictly([](In a, In b) { a.add_(b * 2); });
    const Tensor memory = ones({4});
    add(ones({2}), ones({2}));
    add(memory.narrow(0, 0, 2), memory.narrow(0, 1, 2));
    CHECK_CONTAINS(cache::last_miss(), "share memory in another way");
  }
}

TEST_CASE_METHOD(Compiled, "a miss names the attribute that has changed, and the hook or the module") {
  nn::Sequential model({{"table", nn::Embedding(4, 2)}, {"drop", nn::Dropout()}});
  const Tensor weight = model->parameters()[0];
  SECTION("an index") {
    for (const int64_t row : {0, 1}) weight[row].sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "node 1 (SelectBackward0, table.weight): index was 0, now 1, and");
  }
  SECTION("a list") {
    const Tensor x = ones({2, 2, 2}).requires_grad_();
    for (const int64_t dim : {0, 2}) x.sum({1, dim}).sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "(SumBackward1): dims was [1, 0], now [1, 2];");
  }
  SECTION("a hook's key") {
    struct Keyed : Hook {
      void call(HookArgs&) override {}
      void collect(HookKey& key) const override { key.add(limit); }
      void trace(Tracer&, HookArgs&) override {}
      int limit = 1;
    };
    const auto hook = std::make_shared<Keyed>();
    weight.register_hook(hook, "clip");
    for (; hook->limit < 3; ++hook->limit) weight.sum().backward();
    CHECK_CONTAINS(cache::last_miss(), "(AccumulateGrad, table.weight): hook's key (clip) was 1, now 2;");
  }
  SECTION("a module's mode") {
    const auto forward = strictly([&](In x) { return model->forward(x); });
    forward(tensor({1}));
    model->ptr(1)->eval();
    forward(tensor({1}));
    CHECK_CONTAINS(cache::last_miss(), "a module's training mode (drop) was train, now eval");
  }
}

TEST_CASE_METHOD(Compiled, "a miss of a function names the op that has changed, or else its backward's node") {
  const Tensor w = leaf({1, 2});
  const auto forward = compile([](In x, bool is_odd) { return (is_odd ? x.sin() : x.cos()).sum(); });
  forward(ones({2}), true), forward(ones({3}), true);
  CHECK_CONTAINS(cache::last_miss(), "an operation was sin : float32[2], now sin : float32[3]");
  forward(ones({3}), false);
  CHECK_CONTAINS(cache::last_miss(), "an operation was sin : float32[3], now cos : float32[3]");
  for (const int64_t rows : {3, 5}) {
    gradient_accumulation([&](const variable_list& in, variable_list&) { return (in[0] * w).sum(); },
                          {ones({2, rows, 2})});
  }
  CHECK_CONTAINS(cache::last_miss(), "(SumBackward0): input was float64 [3, 2], now float64 [5, 2]");
}

TEST_CASE_METHOD(Compiled, "a program that was evicted is missed for that reason") {
  cache::set_capacity(1);
  for (const int64_t size : {2, 3, 2}) ones({size}).requires_grad_().exp().sum().backward();
  CHECK_CONTAINS(cache::last_miss(), "its program has left the cache, whose capacity is 1");
  const auto twice = strictly([](In x) { return x * 2; });
  for (const int64_t size : {2, 3, 4, 5, 2}) twice(ones({size}));
  CHECK_CONTAINS(cache::last_miss(), "its program has left the cache");
  cache::set_capacity(1024);
}

TEST_CASE_METHOD(Compiled, "a run that keeps missing gets one warning, with the cause and the remedy") {
  const auto pass = [](int64_t size) { ones({size}).requires_grad_().exp().sum().backward(); };
  SECTION("for shapes") {
    for (int64_t size = 2; size < 40; ++size) pass(size);
    CHECK(count_of(warnings, "\n") == 1);
    CHECK_CONTAINS(warnings, "input was float32 [12], now float32 [13]. Pad the inputs");
  }
  SECTION("but not for a number argument, or a function that is compiled anew each time") {
    const auto scale = strictly([](In x, double by) { return x * by; });
    for (int by = 0; by < 40; ++by) scale(ones({2}), by);
    for (int step = 0; step < 20; ++step) strictly([](In x) { return x * 2; })(ones({2}));
    CHECK(warnings == "");
  }
  SECTION("but not if it mostly hits") {
    for (int64_t step = 0; step < 2000; ++step) pass(2 + step / 100);
    CHECK(warnings == "");
  }
}

}  // namespace
}  // namespace astern::test
