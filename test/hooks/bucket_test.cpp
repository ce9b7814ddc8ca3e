#include <fmt/format.h>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

// Five leaves of 16 bytes, and a log of their buckets.
struct Leaves {
  explicit Leaves(int64_t bucket_bytes) {
    for (int i = 0; i < 5; ++i) all.push_back(leaf({1, 2}));
    handle = register_bucket_hook(all, bucket_bytes, [this](const GradBucket& bucket) {
      std::string event = fmt::format("{}:", bucket.index);
      for (const size_t i : bucket.leaves) {
        event += fmt::format(" {}={}", i, all[i].grad().defined() ? all[i].grad()[0].item<double>() : 0);
      }
      events.push_back(event + (bucket.is_last ? " last" : ""));
    });
  }

  // Backward reaches them from last to first. Each gets a gradient of its position plus one.
  Tensor loss(const std::vector<int>& used) const {
    Tensor sum = zeros({}, kFloat64);
    for (const int i : used) sum = sum + (all[i] * (i + 1)).sum();
    return sum;
  }

  Events take() { return std::exchange(events, {}); }

  variable_list all;
  Events events;
  HookHandle handle;
};

BACKWARD_TEST("buckets fill in the order in which gradients become complete") {
  Leaves leaves(32);
  leaves.loss({0, 1, 2, 3, 4}).backward();
  CHECK(leaves.take() == Events{"0: 4=5 3=4", "1: 2=3 1=2", "2: 0=1 last"});
  leaves.loss({3, 0, 4, 3}).backward();
  CHECK(leaves.take() == Events{"0: 4=10 0=2", "1: 3=12 last"});
}

BACKWARD_TEST("only leaves that a pass accumulates into fill buckets") {
  Leaves leaves(1000);
  autograd::grad({leaves.loss({0, 1})}, {leaves.all[0]});
  (leaf({1}) * 2).sum().backward();
  CHECK(leaves.take().empty());
  leaves.loss({0, 1, 2}).backward({}, false, false, variable_list{leaves.all[1], leaves.all[2]});
  CHECK(leaves.take() == Events{"0: 2=3 1=2 last"});
  DropGradient::apply(leaves.all[4]).sum().backward();
  CHECK(leaves.take() == Events{"0: 4=0 last"});
}

BACKWARD_TEST("a bucket ends after its last leaf's own hooks, whenever those were registered") {
  Leaves leaves(32);
  for (const Tensor& x : leaves.all) x.register_post_accumulate_grad_hook(traced([](In p) { p.grad().mul_(10); }));
  leaves.loss({0, 1}).backward();
  CHECK(leaves.take() == Events{"0: 1=20 0=10 last"});
}

BACKWARD_TEST("a bucket hook can be removed, even by a hook, and several can share leaves") {
  Leaves leaves(16);
  int calls = 0;
  register_bucket_hook(leaves.all, 32, [&](const GradBucket&) {
    ++calls;
    leaves.handle.remove();
  });
  leaves.loss({0, 1, 2, 3}).backward();
  CHECK(leaves.take() == Events{"0: 3=4", "1: 2=3"});
  CHECK(calls == 2);
}

BACKWARD_TEST("a leaf with two accumulators joins a bucket after the second") {
  Leaves leaves(1);
  const Tensor old = leaves.loss({0});
  leaves.all[0].set_data(ones({2}));
  const Tensor newer = leaves.loss({0});
  leaves.all[0].set_data(ones({2}, kFloat64));
  (old + leaves.loss({0})).backward();
  CHECK(leaves.take() == Events{"0: 0=2 last"});
}

TEST_CASE("only the end of a bucket interrupts a compiled graph") {
  Leaves leaves(48);
  const auto step = compile(
      [&] {
        for (const Tensor& x : leaves.all) x.mutable_grad().reset();
        leaves.loss({0, 1, 2, 3, 4}).backward();
      },
      {.strict = true, .frozen = true});
  const auto backward = [&] {
    const CompiledAutograd compiled({.strict = true});
    for (const Tensor& x : leaves.all) x.mutable_grad().reset();
    leaves.loss({0, 1, 2, 3, 4}).backward();
  };
  for (int i = 0; i < 4; ++i) {
    i % 2 == 0 ? step() : backward();
    if (i % 2 == 1) CHECK(last_program()->num_hook_calls() == 2);
    CHECK(leaves.take() == Events{"0: 4=5 3=4 2=3", "1: 1=2 0=1 last"});
  }

  // The same number of hooks on each leaf, but other buckets.
  leaves.handle.remove();
  std::vector<size_t> sizes;
  register_bucket_hook(leaves.all, 64, [&](const GradBucket& bucket) { sizes.push_back(bucket.leaves.size()); });
  step();
  backward();
  CHECK(sizes == std::vector<size_t>{4, 1, 4, 1});
}

TEST_CASE("gradient_accumulation is one pass to a bucket hook") {
  Leaves leaves(32);
  const MicroStep step = [&](const variable_list&, variable_list&) { return leaves.loss({0, 1, 2}); };
  gradient_accumulation(step, {ones({4})});
  CHECK(leaves.take() == Events{"0: 2=3 1=2", "1: 0=1 last"});
}

TEST_CASE("a bucket hook refuses bad arguments, and keeps no leaf alive") {
  const auto hook = [](const GradBucket&) {};
  Tensor x = leaf({1});
  CHECK_ERROR(register_bucket_hook({x}, 0, hook), "bucket_bytes must be positive");
  CHECK_ERROR(register_bucket_hook({x}, 1, nullptr), "the hook is empty");
  CHECK_ERROR(register_bucket_hook({x, Tensor()}, 1, hook), "tensor 1 is undefined");
  CHECK_ERROR(register_bucket_hook({x, x * 2}, 1, hook), "tensor 1 is no leaf");
  CHECK_ERROR(register_bucket_hook({x, x}, 1, hook), "tensors 0 and 1 are the same");

  const HookHandle handle = register_bucket_hook({x}, 1, hook);
  const std::weak_ptr watcher = x.impl();
  x.reset();
  CHECK(watcher.expired());
  handle.remove();
}

}  // namespace
}  // namespace astern::test
