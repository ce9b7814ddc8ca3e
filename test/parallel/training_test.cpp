// Ranks that each take a share of a batch must train as one process does on all of it.
#include "test/parallel/ranks.h"

namespace astern::test {
namespace {

using nn::parallel::DistributedDataParallel;
using nn::parallel::DistributedDataParallelOptions;

constexpr int64_t kShare = 8, kWidth = 6;

nn::Sequential make_model(uint64_t seed, Device device = kCPU) {
  manual_seed(seed);
  nn::Sequential model(nn::Linear(kWidth, 16), nn::LayerNorm(std::vector<int64_t>{16}), nn::Tanh(), nn::Linear(16, 16),
                       nn::Tanh(), nn::Linear(16, 1));
  model->to(device);
  return model;
}

Tensor loss_of(nn::Sequential& model, In x) { return mse_loss(model->forward(x), x.sum(1, true).sin()); }

struct Training : Ranks {
  // `step` gets this rank's share of a batch.
  void check(const std::function<void(In)>& step) {
    const int steps = device.is_cuda() ? 5 : 50;
    nn::Sequential alone = make_model(0);
    optim::SGD lone_optimizer(alone->parameters(), options);
    for (int i = 0; i < steps; ++i) {
      const Tensor batch = randn({size * kShare, kWidth});
      step(batch.narrow(0, rank * kShare, kShare).to(device, kFloat32, false, /*copy=*/true));
      lone_optimizer.zero_grad();
      loss_of(alone, batch).backward();
      lone_optimizer.step();
    }
    const Tensor weights = nn::utils::parameters_to_vector(model->parameters()).detach().cpu();
    CHECK(agree_on(weights));
    CHECK((weights - nn::utils::parameters_to_vector(alone->parameters())).abs().max().item<double>() < 2e-6);
    CHECK((weights - nn::utils::parameters_to_vector(make_model(0)->parameters())).abs().max().item<double>() > 0.01);
  }

  void plain_step(In x) {
    optimizer.zero_grad();
    loss_of(model, x).backward();
    optimizer.step();
  }

  void step_in_halves(In x) {
    optimizer.zero_grad();
    {
      const auto local = replica.no_sync();
      (loss_of(model, x.slice(0, 0, kShare / 2)) / 2).backward();
    }
    (loss_of(model, x.slice(0, kShare / 2)) / 2).backward();
    optimizer.step();
  }

  void accumulating_step(In x) {
    optimizer.zero_grad();
    gradient_accumulation([&](const variable_list& in, variable_list&) { return loss_of(model, in[0]); },
                          {x.view({4, -1, kWidth})}, {}, {.compile = {.strict = true, .frozen = true}});
    optimizer.step();
  }

  // Each step has reduced each of the three buckets once.
  void check_reduces_once(const std::function<void(In)>& step) {
    const int64_t begun = traffic().begun, bytes = traffic().bytes;
    check(step);
    if (device.is_cuda()) return;
    CHECK(traffic().begun - begun == 50 * 3);
    CHECK(traffic().bytes - bytes == 50 * 4 * nn::utils::parameters_to_vector(model->parameters()).numel());
  }

  nn::Sequential model = make_model(rank, device);
  DistributedDataParallel<nn::Sequential> replica{model, DistributedDataParallelOptions().bucket_bytes(190)};
  optim::SGDOptions options = optim::SGDOptions(0.02).momentum(0.9);
  optim::SGD optimizer{model->parameters(), options};
};

TEST_CASE_METHOD(Training, "eager ranks train as one process", "[device]") {
  check_reduces_once([&](In x) { plain_step(x); });
}

TEST_CASE_METHOD(Training, "ranks with compiled backward train as one process, with one call a bucket", "[device]") {
  check_reduces_once([&](In x) {
    const CompiledAutograd compiled({.strict = true});
    plain_step(x);
    CHECK(last_program()->num_hook_calls() == 3);
  });
}

TEST_CASE_METHOD(Training, "ranks with a compiled step train as one process, with one cut a bucket", "[device]") {
  const auto step = compile([&](In x) { plain_step(x); }, {.strict = true, .frozen = true});
  int calls = 0;
  check_reduces_once([&](In x) {
    const cache::Stats before = cache::stats();
    step(x);
    if (++calls <= 2) return;                       // Momentum starts with the second step.
    CHECK(cache::stats().hits - before.hits == 4);  // Three buckets, and the update.
    CHECK(cache::stats().misses == before.misses);
  });
}

TEST_CASE_METHOD(Training, "ranks with a compiled forward train as one process") {
  const auto forward = compile([&](In x) { return loss_of(model, x); }, {.strict = true, .frozen = true});
  check_reduces_once([&](In x) {
    optimizer.zero_grad(/*set_to_none=*/false);
    forward(x).backward();
    optimizer.step();
  });
}

TEST_CASE_METHOD(Ranks, "under autocast, and with narrow weights, each gradient is the mean of the ranks'") {
  const Dtype dtype = GENERATE(kFloat32, kBFloat16);
  const auto gradient_of = [&](nn::Sequential& model, int owner) {
    model->zero_grad();
    compile([&](In x) {
      const Autocast narrow(kBFloat16);
      loss_of(model, x).backward();
    })((arange(kShare * kWidth) + owner).cos().view({kShare, kWidth}));
    return model->parameters()[0].grad().clone();
  };
  nn::Sequential alone = make_model(0), model = make_model(rank);
  alone->to(dtype);
  model->to(dtype);
  const DistributedDataParallel<nn::Sequential> replica(model);
  Tensor sum = zeros({});
  for (int owner = 0; owner < size; ++owner) sum = sum + gradient_of(alone, owner).to(kFloat32);
  const Tensor mean = gradient_of(model, rank);
  CHECK(mean.dtype() == dtype);
  CHECK(allclose(mean.to(kFloat32), sum / size, dtype == kFloat32 ? 1e-6 : 0x1p-8));
}

TEST_CASE_METHOD(Training, "ranks need not all compile") {
  const auto step = compile([&](In x) { plain_step(x); }, {.strict = true, .frozen = true});
  check_reduces_once([&](In x) { rank % 2 == 0 ? step(x) : plain_step(x); });
}

TEST_CASE_METHOD(Training, "no_sync leaves the reduction to the next pass") {
  SECTION("eager") {
    check_reduces_once([&](In x) { step_in_halves(x); });
  }
  SECTION("compiled backward") {
    const CompiledAutograd compiled({.strict = true});
    check_reduces_once([&](In x) { step_in_halves(x); });
  }
  SECTION("inside a compiled step") {
    check_reduces_once(compile([&](In x) { step_in_halves(x); }, {.strict = true, .frozen = true}));
  }
  SECTION("round a compiled step") {
    const auto half = compile([&](In x) { (loss_of(model, x) / 2).backward(); }, {.strict = true, .frozen = true});
    check_reduces_once([&](In x) {
      optimizer.zero_grad();
      {
        const auto local = replica.no_sync();
        half(x.slice(0, 0, kShare / 2));
      }
      half(x.slice(0, kShare / 2));
      optimizer.step();
    });
  }
}

TEST_CASE_METHOD(Training, "gradient_accumulation reduces once", "[device]") {
  SECTION("on its own") {
    check_reduces_once([&](In x) { accumulating_step(x); });
  }
  SECTION("inside a compiled step") {
    check_reduces_once(compile([&](In x) { accumulating_step(x); }, {.strict = true, .frozen = true}));
  }
}

TEST_CASE_METHOD(Training, "checkpointed ranks train as one process") {
  check_reduces_once([&](In x) {
    optimizer.zero_grad();
    checkpoint([&](In input) { return loss_of(model, input); }, x).backward();
    optimizer.step();
  });
}

}  // namespace
}  // namespace astern::test
