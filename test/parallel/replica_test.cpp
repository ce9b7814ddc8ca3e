#include <thread>

#include "test/parallel/ranks.h"

namespace astern::test {
namespace {

using nn::parallel::DistributedDataParallel;

// Each parameter is a bucket.
const auto kTiny = nn::parallel::DistributedDataParallelOptions().bucket_bytes(1);

struct Three : nn::Module {
  Tensor a = register_parameter("a", ones({2}, kFloat64));
  Tensor b = register_parameter("b", ones({2}, kFloat64));
  Tensor c = register_parameter("c", ones({2}, kFloat64));
};

struct Replicas : Ranks {
  // Gives each of those a gradient of `rank + 1`, the last one first.
  Tensor loss_of(const variable_list& used) const {
    Tensor loss = zeros({}, kFloat64);
    for (const Tensor& parameter : used) loss = loss + (parameter * (rank + 1)).sum().to(kCPU, kFloat64);
    return loss;
  }
  void pass(const variable_list& used) {
    model.zero_grad();
    loss_of(used).backward();
  }
  static bool has_grad(In parameter, double value) {
    return parameter.grad().defined() && parameter.grad().allclose(full_like(parameter, value), 1e-12, 0);
  }

  Three model;
  const Tensor &a = model.a, &b = model.b, &c = model.c;
  double mean = (size + 1) / 2.0;
};

TEST_CASE_METHOD(Ranks, "parameters and buffers start as rank 0's, and buffers follow on request", "[device]") {
  manual_seed(rank);
  nn::Sequential model(nn::Linear(3, 2), nn::BatchNorm1d(2));
  model->to(device);
  for (int i = 0; i <= rank; ++i) model->forward(randn({4, 3}, device));
  const Tensor before = model->parameters()[0].clone();
  DistributedDataParallel replica(model);
  CHECK(model->parameters()[0].equal(before) == (rank == 0));
  for (const Tensor& parameter : replica->parameters()) CHECK(agree_on(parameter));
  for (const Tensor& buffer : replica->buffers()) CHECK(agree_on(buffer));

  replica(randn({4, 3}, device));
  CHECK_FALSE(agree_on(model->buffers()[0]));
  replica.sync_buffers();
  CHECK(agree_on(model->buffers()[0]));
}

TEST_CASE_METHOD(Replicas, "ranks whose models differ all get an error that names the parameter") {
  const bool is_odd = rank == size - 1;
  const std::string odd = "but rank " + std::to_string(size - 1) + " has ";
  const auto check = [&](const std::string& message) {
    model.b.data().fill_(rank);
    CHECK_ERROR(DistributedDataParallel(&model), message);
    CHECK(b[0].item<int>() == rank);
  };
  SECTION("shape") {
    if (is_odd) b.set_data(ones({3}, kFloat64));
    check("rank 0 has parameter \"b\" (float64 [2], trained), " + odd + "parameter \"b\" (float64 [3], trained)");
  }
  SECTION("dtype") {
    if (is_odd) c.set_data(ones({2}));
    check(odd + "parameter \"c\" (float32 [2], trained)");
  }
  SECTION("frozen") {
    if (is_odd) a.requires_grad_(false);
    check(odd + "parameter \"a\" (float64 [2])");
  }
  SECTION("one more") {
    if (is_odd) model.register_parameter("d", ones({1}));
    check("rank 0 has nothing more, " + odd + "parameter \"d\"");
  }
  SECTION("tied") {
    model.register_parameter("d", is_odd ? a : a.detach().clone());
    check(odd + "parameter \"d\" (tied to \"a\")");
  }
  SECTION("buffer") {
    if (!is_odd) model.register_buffer("count", zeros({}));
    check("rank 0 has buffer \"count\" (float32 []), " + odd + "nothing more");
  }
  SECTION("options") {
    CHECK_ERROR(DistributedDataParallel(&model, is_odd ? kTiny : decltype(kTiny)()), "buckets of 1 bytes");
  }
}

TEST_CASE_METHOD(Replicas, "bad modules and options are refused") {
  CHECK_ERROR(DistributedDataParallel(nn::Linear(nullptr)), "its holder is empty");
  CHECK_ERROR(DistributedDataParallel(nn::Tanh()), "has no parameters");
  CHECK_ERROR(DistributedDataParallel(&model, nn::parallel::DistributedDataParallelOptions().bucket_bytes(0)),
              "must be positive");
  const DistributedDataParallel replica(&model);
  const LogCapture log;
  CHECK_ERROR(loss_of({a}).backward({}, true, /*create_graph=*/true), "cannot take create_graph");
  model.zero_grad();
}

TEST_CASE_METHOD(Replicas,
                 "a parameter counts as zero where it is unused, and has no gradient if it is so everywhere") {
  const DistributedDataParallel replica(&model, kTiny);
  std::optional<CompiledAutograd> compiled;
  if (GENERATE(false, true)) compiled.emplace(CompileOptions{.strict = true});
  for (int turn = 0; turn < size; ++turn) {
    pass(rank == turn ? variable_list{a, b} : variable_list{a});
    CHECK(has_grad(a, mean));
    CHECK(has_grad(b, (turn + 1.0) / size));
    CHECK_FALSE(c.grad().defined());
  }
  pass({c});
  CHECK(has_grad(c, mean));
  CHECK_FALSE(a.grad().defined());
}

TEST_CASE_METHOD(Replicas, "a compiled step gets the mean gradient of a parameter that only other ranks use") {
  const DistributedDataParallel replica(&model, kTiny);
  optim::SGD optimizer(model.parameters(), 1.0);
  const auto step = compile(
      [&](bool set_to_none) {
        optimizer.zero_grad(set_to_none);
        loss_of(rank == 0 ? variable_list{a, b} : variable_list{a, c}).backward();
        optimizer.step();
      },
      {.frozen = true});
  step(true), step(false);
  CHECK_VALUES(b, {1 - 2.0 / size, 1 - 2.0 / size});
  CHECK(agree_on(c));
}

TEST_CASE_METHOD(Replicas, "ranks may reach the parameters in different orders") {
  const DistributedDataParallel replica(&model, kTiny);
  for (int i = 0; i < 3; ++i) {
    model.zero_grad();
    const auto term = [&](In p, int factor) { return loss_of({p}) * factor; };
    Tensor loss = (rank + i) % 2 == 0 ? term(a, 1) : term(c, 3);
    loss = loss + term(b, 2);
    (loss + ((rank + i) % 2 == 0 ? term(c, 3) : term(a, 1))).backward();
    CHECK((has_grad(a, mean) && has_grad(b, 2 * mean) && has_grad(c, 3 * mean)));
  }
}

TEST_CASE_METHOD(Replicas, "a bucket is reduced while backward goes on") {
  const DistributedDataParallel replica(&model, kTiny);
  pass({a, b, c});

  SECTION("and so it is done before the end, with no help from that thread") {
    const int64_t before = traffic().finished;
    a.register_hook([before](In) {
      for (int i = 0; i < 60'000 && traffic().finished < before + 2; ++i) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      CHECK(traffic().finished == before + 2);
    });
  }
  SECTION("and so one rank can be past it before another has come to it") {
    (rank == 0 ? a : c).register_hook([](In) { dist::barrier(); });
  }
  model.zero_grad();
  const Tensor first = loss_of({a}), second = loss_of({b});
  (first + second + loss_of({c})).backward();
  CHECK((has_grad(a, mean) && has_grad(c, mean)));
}

TEST_CASE_METHOD(Replicas, "what hooks do to a gradient is averaged, even after it has been sent") {
  const DistributedDataParallel replica(&model, kTiny);
  pass({a, b, c});
  b.register_post_accumulate_grad_hook([](In p) { p.grad().mul_(2); });
  std::function<void(In, int)> change;
  SECTION("in place") {
    change = [](In grad, int by) { grad.add_(by); };
  }
  SECTION("through data()") {
    change = [](In grad, int by) { grad.data().add_(by); };
  }
  SECTION("through a pointer") {
    change = [](In grad, int by) {
      for (int i = 0; i < 2; ++i) grad.data_ptr<double>()[i] += by;
    };
  }
  a.register_hook([&](In) {
    if (rank == 0) change(c.grad(), size);
  });
  pass({a, b, c});
  CHECK((has_grad(a, mean) && has_grad(b, 2 * mean) && has_grad(c, mean + 1)));
}

TEST_CASE_METHOD(Replicas, "a rank whose backward throws may run it again") {
  const DistributedDataParallel replica(&model, kTiny);
  pass({a, b, c});
  if (rank == 0) {
    const HookHandle hook = a.register_hook([](In) { throw Error("halfway"); });
    CHECK_ERROR((loss_of({a, b, c}) * 100).backward(), "halfway");
    hook.remove();
  }
  pass({a, b, c});
  CHECK((has_grad(a, mean) && has_grad(b, mean) && has_grad(c, mean)));
}

TEST_CASE_METHOD(Replicas, "no_sync ends when a compiled step throws inside it") {
  const DistributedDataParallel replica(&model, kTiny);
  const HookHandle hook = a.register_hook([](In) { throw Error("halfway"); });
  const auto step = compile(
      [&] {
        const auto local = replica.no_sync();
        loss_of({a, b}).backward();
      },
      {.strict = true, .frozen = true});
  CHECK_ERROR(step(), "halfway");
  hook.remove();
  pass({a, b});
  CHECK(has_grad(a, mean));
}

TEST_CASE_METHOD(Replicas, "parameters may be frozen, thawed, converted and tied") {
  c.requires_grad_(false);
  model.register_parameter("again", a);
  const DistributedDataParallel replica(&model);
  const auto bytes_of_pass = [&] {
    pass({a, b, c, a});
    const int64_t before = traffic().bytes;
    pass({a, b, c, a});
    CHECK(has_grad(a, 2 * mean));
    return traffic().bytes - before;
  };
  CHECK(bytes_of_pass() == 32);
  c.requires_grad_(true);
  CHECK(bytes_of_pass() == 48);
  CHECK(has_grad(c, mean));
  b.set_data(ones({5}));
  CHECK(bytes_of_pass() == 52);
  CHECK(has_grad(b, mean));

  if (rank == 1) c.set_data(ones({2}));
  CHECK_ERROR(pass({a, b, c}), "but rank 1 now has parameter \"c\", float32 [2]");
}

TEST_CASE_METHOD(Replicas, "a parameter that is frozen after a local pass still gets the mean") {
  const DistributedDataParallel replica(&model);
  for (const bool is_last : {false, true}) {
    std::optional<engine::Tracked::Scope> local;
    if (!is_last) local.emplace(replica.no_sync());
    loss_of({a, b}).backward();
    b.requires_grad_(false);
  }
  CHECK((has_grad(a, 2 * mean) && has_grad(b, mean)));
}

TEST_CASE_METHOD(Replicas, "a model may lie on several devices", "[device]") {
  const DistributedDataParallel replica(&model);
  pass({a, b, c});
  b.set_data(ones({2}, TensorOptions(kFloat64).device(device)));
  if (device.is_cuda()) c.set_data(ones({2}, TensorOptions(kFloat64).device(Device(kCUDA, rank == 0 ? 1 : 0))));
  for (int i = 0; i < 2; ++i) {
    pass({a, b, c});
    CHECK((has_grad(a, mean) && has_grad(b, mean) && has_grad(c, mean)));
  }
}

TEST_CASE_METHOD(Replicas, "two replicas can share a pass, and one that is gone no longer averages") {
  Three other;
  const DistributedDataParallel replica(&model, kTiny);
  {
    const DistributedDataParallel second(&other, kTiny);
    for (int i = 0; i < 2; ++i) pass({a, other.a, b, other.b});
    CHECK((has_grad(a, mean) && has_grad(other.b, 2 * mean)));
  }
  pass({a, other.c});
  CHECK((has_grad(a, mean) && has_grad(other.c, rank + 1)));
}

TEST_CASE_METHOD(Replicas, "autograd::grad stays local") {
  const DistributedDataParallel replica(&model);
  if (rank == 0) CHECK_VALUES(autograd::grad({loss_of({a})}, {a})[0], {1, 1});
  pass({a});
  CHECK(has_grad(a, mean));
}

TEST_CASE_METHOD(Ranks, "a distributed sampler deals each index to one rank") {
  data::samplers::DistributedRandomSampler sampler(24, size, rank);
  sampler.set_epoch(3);
  sampler.reset();
  const Tensor counts = zeros({24});
  while (const auto batch = sampler.next(5)) {
    for (const size_t index : *batch) counts[static_cast<int64_t>(index)].add_(1);
  }
  dist::all_reduce(counts);
  CHECK(counts.equal(ones({24})));
}

}  // namespace
}  // namespace astern::test
