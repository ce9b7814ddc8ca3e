// Ranks stay equal, or all of them say where they differ.
#include <limits>

#include "test/parallel/ranks.h"

namespace astern::test {
namespace {

using nn::parallel::DistributedDataParallel;
using nn::parallel::DistributedDataParallelOptions;

enum class Mode : uint8_t { kEager, kCompiledBackward, kCompiledStep, kFrozenStep };

// `mask` never changes, and backward needs it even after the last parameter has its gradient.
struct NetImpl : nn::Module {
  Tensor forward(const Tensor& x) { return norm(linear(x * mask)); }

  Tensor mask = register_buffer("mask", full({3}, 0.5));
  nn::Linear linear = register_module("linear", nn::Linear(3, 2));
  nn::BatchNorm1d norm = register_module("norm", nn::BatchNorm1d(2));
};
ASTERN_MODULE(Net);

struct Drift : Ranks {
  Drift() {
    manual_seed(rank);
    net->to(device);
  }

  Tensor batch() const { return randn({4, 3}, device) + rank; }

  // Returns one step of training on this rank's own data.
  std::function<void()> stepper(Mode mode, const std::function<Tensor(In)>& forward) {
    const auto optimizer = std::make_shared<optim::SGD>(net->parameters(), 0.01);
    std::function<void(In)> step = [=](In x) {
      optimizer->zero_grad();
      forward(x).exp().mean().backward();
      optimizer->step();
    };
    if (mode >= Mode::kCompiledStep) step = compile(step, {.strict = true, .frozen = mode == Mode::kFrozenStep});
    return [=, this] {
      std::optional<CompiledAutograd> compiled;
      if (mode == Mode::kCompiledBackward) compiled.emplace(CompileOptions{.strict = true});
      step(batch());
    };
  }
  std::function<void()> stepper(Mode mode = Mode::kEager) {
    return stepper(mode, [this](In x) { return net(x); });
  }

  // A comparison comes at least once in eight passes, and sees what the step before it has done.
  static std::string error_in_nine(const std::function<void()>& step) {
    return error_of([&] {
      for (int i = 0; i < 9; ++i) step();
    });
  }

  Net net;
};

TEST_CASE_METHOD(Drift, "every step leaves all ranks with the buffers that rank 0 has computed", "[device]") {
  const Mode mode = GENERATE(Mode::kEager, Mode::kCompiledBackward, Mode::kCompiledStep, Mode::kFrozenStep);
  const bool calls_wrapper = GENERATE(false, true);
  DistributedDataParallel replica(net);
  const Tensor x = batch();
  const auto step = stepper(mode, [&](In) { return calls_wrapper ? replica(x) : net(x); });
  int64_t misses = 0;
  for (int i = 0; i < 6; ++i) {
    const Tensor expected = (0.9 * net->norm->running_mean + 0.1 * net->linear(x * 0.5).mean(0)).detach();
    step();
    for (const Tensor& buffer : net->buffers()) CHECK(agree_on(buffer));
    CHECK(net->norm->running_mean.allclose(expected, 1e-5, 1e-6) == (rank == 0));
    if (i == 1) misses = cache::stats().misses;
  }
  CHECK(net->norm->num_batches_tracked.item<int64_t>() == 6);
  CHECK(cache::stats().misses == misses);
}

TEST_CASE_METHOD(Drift, "sharing buffers leaves other graphs, and the rest of the pass, valid") {
  const DistributedDataParallel replica(net);
  std::optional<CompiledAutograd> compiled;
  if (GENERATE(false, true)) compiled.emplace(CompileOptions{.strict = true});
  const Tensor x = batch().requires_grad_();
  const Tensor first = net(x).exp().sum(), second = net(batch()).exp().sum();
  first.backward({}, /*retain_graph=*/true);
  const Tensor once = x.grad().clone();
  second.backward();
  first.backward();
  CHECK(x.grad().equal(2 * once));
  CHECK(agree_on(net->norm->running_var));
}

TEST_CASE_METHOD(Drift, "a graph that needs this rank's own values of a buffer throws once they have been replaced") {
  const DistributedDataParallel replica(net);
  net->mask.fill_(rank + 1);
  const Tensor x = batch().requires_grad_();
  CHECK_ERROR(net(x).sum().backward(), rank == 0 ? "no error" : "was modified by an inplace operation");
}

TEST_CASE_METHOD(Drift, "buffers stay local under no_sync, and without broadcast_buffers") {
  const bool broadcasts = GENERATE(false, true);
  net->mask.fill_(rank + 1);
  const DistributedDataParallel replica(net, DistributedDataParallelOptions().broadcast_buffers(broadcasts));
  CHECK(agree_on(net->mask) == broadcasts);
  {
    const auto local = replica.no_sync();
    net(batch()).sum().backward();
  }
  CHECK_FALSE(agree_on(net->norm->running_mean));
  net(batch()).sum().backward();
  CHECK(agree_on(net->norm->running_mean) == broadcasts);
}

TEST_CASE_METHOD(Drift, "a buffer that is registered later is shared, or named if the ranks differ in its shape") {
  nn::Linear model(3, 1);
  const DistributedDataParallel replica(model);
  const auto pass = [&] { model(batch()).sum().backward(); };
  for (int i = 0; i < 8; ++i) pass();
  const Tensor late = model->register_buffer("late", full({2}, rank));
  CHECK(error_in_nine(pass) == "no error");
  CHECK(agree_on(late));
  late.set_data(zeros({rank + 1}));
  CHECK_ERROR(pass(), "rank 0 has buffer \"late\" (float32 [1]), but rank 1 has buffer \"late\" (float32 [2])");
}

TEST_CASE_METHOD(Drift, "a hook that updates weights makes every rank throw, and name the parameter", "[device]") {
  const DistributedDataParallel replica(net);
  const auto step = stepper(GENERATE(Mode::kEager, Mode::kCompiledBackward, Mode::kCompiledStep, Mode::kFrozenStep));
  net->norm->bias.register_post_accumulate_grad_hook([](In p) { p.sub_(0.01 * p.grad()); });
  for (int i = 0; i < 2; ++i) CHECK_ERROR(step(), "the ranks have drifted apart: parameter \"norm.bias\" on rank");
}

TEST_CASE_METHOD(Drift, "an embedding with max_norm makes every rank throw") {
  nn::Embedding table(nn::EmbeddingOptions(size, 4).max_norm(0.01));
  const DistributedDataParallel replica(table);
  CHECK_ERROR(table(full({1}, rank)).sum().backward(), "parameter \"weight\" on rank");
}

TEST_CASE_METHOD(Drift, "a weight that one rank changes late in a run is named within eight passes") {
  const DistributedDataParallel replica(net);
  const auto step = stepper();
  for (int i = 0; i < 40; ++i) step();
  const double change = GENERATE(1e-3, std::numeric_limits<double>::quiet_NaN());
  if (rank == size - 1) net->norm->bias.data()[1].add_(change);
  const auto pass = [&] { net(batch()).sum().backward(); };
  for (int i = 0; i < 7; ++i) pass();
  CHECK_ERROR(pass(), "parameter \"norm.bias\" on rank " + std::to_string(size - 1) + " differs from rank 0's");
}

TEST_CASE_METHOD(Drift, "weights that differ only by rounding are made equal again") {
  const DistributedDataParallel replica(net);
  if (rank == 1) net->norm->weight.data().add_(std::numeric_limits<float>::epsilon());
  REQUIRE_FALSE(agree_on(net->norm->weight));
  net(batch()).sum().backward();
  CHECK(net->norm->weight.equal(ones({2})));
}

TEST_CASE_METHOD(Drift, "a parameter that is registered after wrapping is named, until the module is wrapped again") {
  DistributedDataParallel replica(net);
  for (int i = 0; i < 8; ++i) stepper()();

  SECTION("on every rank") {
    const Tensor late = net->norm->register_parameter("late", ones({2}));
    const auto step = stepper(Mode::kEager, [&](In x) { return net(x) * late; });
    const std::string error = error_in_nine(step);
    CHECK_CONTAINS(error, "parameter \"norm.late\" on rank");
    CHECK_CONTAINS(error, "It was registered after wrapping");
    replica = DistributedDataParallel(net);
    CHECK(error_in_nine(step) == "no error");
    CHECK(agree_on(late));
  }
  SECTION("on one rank") {
    if (rank == 1) net->norm->register_parameter("late", ones({2}));
    CHECK_CONTAINS(error_in_nine(stepper()), "but rank 1 now has parameter \"norm.late\"");
  }
  SECTION("in place of all that were trained") {
    for (const Tensor& parameter : net->norm->parameters()) parameter.requires_grad_(false);
    net->linear = net->replace_module("linear", nn::Linear(3, 2));
    CHECK_CONTAINS(error_in_nine(stepper()), "would drift apart in parameter \"linear.");
  }
}

}  // namespace
}  // namespace astern::test
