// The same code trains on a GPU as on the CPU: eager, with compiled backward, and as a compiled step.
#include "test/cuda/fixture.h"

namespace astern::test {
namespace {

namespace F = nn::functional;

enum class Mode : uint8_t { kEager, kBackward, kStep };

struct Task {
  nn::Sequential model;
  Tensor inputs, labels;  // A batch for each step.
};

constexpr int64_t kSteps = 14;

Task images() {
  return {nn::Sequential(nn::Conv2d(nn::Conv2dOptions(1, 4, 3).padding(1).bias(false)), nn::BatchNorm2d(4), nn::ReLU(),
                         nn::MaxPool2d(2), nn::Flatten(), nn::Dropout(0.2), nn::Linear(36, 3)),
          randn({kSteps, 5, 1, 6, 6}), randint(3, {kSteps, 5})};
}

struct Reader : nn::Module {
  Tensor forward(const Tensor& tokens) { return std::get<0>(lstm(encoder(embedding(tokens.t()))))[-1]; }

  nn::Embedding embedding = register_module("embedding", nn::Embedding(11, 8));
  nn::TransformerEncoderLayer encoder = register_module(
      "encoder", nn::TransformerEncoderLayer(nn::TransformerEncoderLayerOptions(8, 2).dim_feedforward(12)));
  nn::LSTM lstm = register_module("lstm", nn::LSTM(8, 3));
};

Task sentences() { return {nn::Sequential(Reader()), randint(11, {kSteps, 5, 4}), randint(3, {kSteps, 5})}; }

// Gives the losses, and then the weights and buffers.
Tensor train(Task (*make)(), Device device, Mode mode) {
  manual_seed(0);
  Task task = make();
  task.model->to(device, kFloat64);
  const Tensor inputs = task.inputs.to(device, task.inputs.is_floating_point() ? kFloat64 : kInt64);
  optim::AdamW optimizer(task.model->parameters(), optim::AdamWOptions(0.01).eps(1e-4));
  optim::StepLR schedule(optimizer, 2, 0.8);
  task.model->parameters()[0].register_hook(traced([](const Tensor& grad) { return grad.clamp(-0.1, 0.1); }));

  std::function<Tensor(const Tensor&, const Tensor&)> step = [&](const Tensor& x, const Tensor& y) {
    optimizer.zero_grad();
    const Tensor loss = F::cross_entropy(task.model->forward(x), y);
    loss.backward();
    optimizer.step();
    return loss.detach();
  };
  std::optional<CompiledAutograd> compiled;
  if (mode == Mode::kBackward) compiled.emplace(CompileOptions{.strict = true});
  if (mode == Mode::kStep) step = compile(step, {.strict = true, .frozen = true});

  Tensors seen;
  for (int64_t i = 0; i < kSteps; ++i) {
    seen.push_back(step(inputs[i], task.labels[i].to(device)).view(1));
    schedule.step();
  }
  for (const Tensors& list : {task.model->parameters(), task.model->buffers()}) {
    for (const Tensor& tensor : list) seen.push_back(tensor.detach().flatten().to(kFloat64));
  }
  return cat(seen).cpu();
}

TEST_CASE("a model that is moved to a GPU trains as it does on the CPU") {
  const auto make = GENERATE(images, sentences);
  const Tensor expected = train(make, kCPU, Mode::kEager);
  for (const Mode mode : {Mode::kEager, Mode::kBackward, Mode::kStep}) {
    CAPTURE(mode);
    const DriverCount replays("graph launches");
    CHECK_SAME(train(make, kGpu, mode), expected, 1e-9);
    CHECK((mode == Mode::kEager ? replays.is(0) : replays.is_within(1, 2 * kSteps)));
  }
}

// A linear model, and its update.
struct Regression {
  explicit Regression(Device device) : weight(spread({4, 3}).to(device).requires_grad_()) {}

  Tensor step(const Tensor& x, const Tensor& rate) const {
    const Tensor loss = x.mm(weight).square().mean();
    const Tensor grad = autograd::grad({loss}, {weight})[0];
    const NoGradGuard no_grad;
    weight.sub_(grad * (rate * rate));
    return loss.detach();
  }
  auto compiled(bool is_frozen = true) const {
    return compile([this](const Tensor& x, const Tensor& rate) { return step(x, rate); },
                   {.strict = true, .frozen = is_frozen});
  }

  Tensor weight;
};

TEST_CASE("a warm step is one graph launch, which follows the numbers on the host") {
  const Regression expected(kCPU), model(kGpu);
  const auto step = model.compiled(/*is_frozen=*/GENERATE(false, true));
  const Tensor x = spread({5, 4}), batch = x.cuda();
  for (int i = 0; i < 12; ++i) {
    const DriverCount replays("graph launches"), launches("kernel launches"), waits("synchronizations");
    expected.step(x, reals(0.02 * i));
    step(batch, reals(0.02 * i));
    if (i >= 4) CHECK((replays.is(1) && launches.is(0) && waits.is(0)));
  }
  CHECK_SAME(model.weight.cpu(), expected.weight, 1e-12);
}

TEST_CASE("batches that move and results that are kept still replay, and no result is overwritten") {
  const Regression expected(kCPU), model(kGpu);
  const auto step = model.compiled();
  const Tensor x = spread({40, 5, 4}), batches = x.cuda(), rate = reals(0.1);
  const DriverCount replays("graph launches"), recordings("graph instantiations");
  Tensors wanted, losses;
  for (int64_t i = 0; i < x.size(0); ++i) {
    wanted.push_back(expected.step(x[i], rate));
    losses.push_back(step(batches[i], rate));
  }
  CHECK((replays.is_within(25, 40) && recordings.is_within(1, 3)));
  CHECK_SAME(stack(losses).cpu(), stack(wanted), 1e-12);
}

TEST_CASE("a step that moves its batch and its result replays what lies between") {
  const Regression expected(kCPU), model(kGpu);
  const Tensor x = spread({30, 5, 4}), count = reals(0);
  const auto step = compile(
      [&](In batch) {
        count.add_(1);
        const Tensor loss = model.step(batch.cuda(), count / 300);
        return std::tuple(loss.cpu() * 2, loss + 1);
      },
      {.strict = true, .frozen = true});
  const DriverCount replays("graph launches");
  Tensors wanted, on_host, on_gpu;
  for (int64_t i = 0; i < x.size(0); ++i) {
    wanted.push_back(expected.step(x[i], reals(i + 1) / 300));
    std::tie(on_host.emplace_back(), on_gpu.emplace_back()) = step(x[i]);
  }
  CHECK(replays.is_within(15, 30));
  CHECK_SAME(stack(on_host), stack(wanted) * 2, 1e-12);
  CHECK_SAME(stack(on_gpu).cpu(), stack(wanted) + 1, 1e-12);
}

TEST_CASE("graphs keep no workspace each, and no copy of the data set that a batch is cut from") {
  const Regression model(kGpu);
  const auto step = model.compiled();
  const Tensor data = zeros({8, 200'000}, model.weight.options()).detach(), rate = reals(0.1);
  const auto train = [&](int64_t rows, int64_t stride) {
    for (int64_t i = 0; i < 20; ++i) step(data.slice(0, 0, rows).narrow(1, i * stride, 4), rate);
  };
  train(2, 0);
  const int64_t before = memory::stats().live_bytes;
  for (const int64_t rows : {3, 4, 5}) train(rows, 0);
  train(8, 4);
  CHECK(memory::stats().live_bytes - before < 1 << 20);
}

TEST_CASE("gradients that escape a replayed backward are never written again") {
  const CompiledAutograd compiled({.strict = true});
  const Tensor weight = counting({2, 2}).cuda().requires_grad_(), identity = eye(2, weight.options());
  const DriverCount replays("graph launches");
  Tensors kept;
  for (int i = 0; i < 30; ++i) {
    (weight.mm(identity) * i).square().sum().backward();
    if (i % 10 == 9) kept.push_back(weight.grad());
    weight.mutable_grad() = Tensor();
  }
  CHECK(replays.is_within(15, 30));
  CHECK_VALUES(stack(kept).select(1, 0).select(1, 0).cpu(), {2 * 81, 2 * 361, 2 * 841});
}

TEST_CASE("a step waits for the GPU once to check its labels, and not at all for probabilities") {
  const Tensor weight = spread({4, 3}).cuda().requires_grad_(), x = spread({5, 4}).cuda();
  const Tensor class_weights = counting({3}).cuda();
  const auto plain = [&](In target) { cross_entropy_loss(x.mm(weight), target, class_weights).backward(); };
  using Step = std::function<void(In)>;
  for (const Step& step : {Step(plain), Step(compile(plain, {.frozen = true}))}) {
    for (const Tensor& target : {tensor({0, 2, 1, 1, 0}).cuda(), full({5, 3}, 1. / 3, x.options())}) {
      for (int i = 0; i < 5; ++i) step(target);
      const DriverCount waits("synchronizations");
      step(target);
      CHECK(waits.is(target.is_floating_point() ? 0 : 1));
    }
  }
}

TEST_CASE("a bad index in a replayed step throws before anything is written") {
  const Tensor table = counting({3, 2}).cuda(), rows = tensor({0, 2}, kGpu);
  const auto step =
      compile([&] { table.add_(table.index_select(0, rows).mm(table.t()).sum() * 0 + 1); }, {.frozen = true});
  const DriverCount replays("graph launches");
  for (int i = 0; i < 4; ++i) step();
  CHECK(replays.is_within(2, 8));
  rows.add_(1);
  CHECK_ERROR(step(), "index 3 is out of range");
  rows.sub_(1);
  step();
  CHECK_SAME(table.cpu(), counting({3, 2}) + 5);
}

TEST_CASE("a compiled function may move its arguments and results, and verify accepts it") {
  const Tensor weight = spread({3, 2}).cuda().requires_grad_();
  const auto fn = [&](const Tensor& x) { return (x.exp().cuda().mm(weight) + tensor({1., 2.}, kGpu)).cpu().sin(); };
  const auto gradients = [&](const std::function<Tensor(const Tensor&)>& forward) {
    const Tensor x = spread({4, 3}).requires_grad_();
    const Tensors grads = autograd::grad({forward(x).sum()}, {x, weight});
    CHECK((grads[0].is_cpu() && grads[1].is_cuda()));
    return cat({grads[0].flatten(), grads[1].flatten().cpu()});
  };
  for (const auto& compiler : {native_compiler(), reference_compiler()}) {
    const auto compiled = compile(fn, {.compiler = compiler, .strict = true, .verify = true, .frozen = true});
    for (int i = 0; i < 2; ++i) CHECK_SAME(gradients(compiled), gradients(fn), 1e-12);
  }
}

TEST_CASE("checkpoints, accumulation and ordinary hooks work on a GPU") {
  const auto gradient = [](Device device) {
    const Tensor weight = spread({3, 3}).to(device).requires_grad_();
    weight.register_hook([](const Tensor& grad) { return grad / grad.abs().max().item<double>(); });
    const auto block = [&](const Tensor& x) { return x.mm(weight).tanh(); };
    gradient_accumulation([&](const Tensors& in, Tensors&) { return checkpoint(block, block(in[0])).sum(); },
                          {spread({4, 2, 3}).to(device)}, {}, {.compile = {.frozen = true}});
    return weight.grad().cpu();
  };
  CHECK_SAME(gradient(kGpu), gradient(kCPU), 1e-12);
}

TEST_CASE("packed sequences and bags of embeddings work on a GPU") {
  const auto result = [](Device device) {
    manual_seed(0);
    nn::EmbeddingBag bags(7, 2);
    nn::GRU gru(2, 2);
    bags->to(device), gru->to(device);
    const Tensor rows = bags(arange(7, device), tensor({0, 1, 1, 2, 4, 5}, device)).view({3, 2, 2});
    const auto packed = nn::utils::rnn::pack_padded_sequence(rows, tensor({2, 3}), false, false);
    std::get<0>(nn::utils::rnn::pad_packed_sequence(std::get<0>(gru->forward_with_packed_input(packed))))
        .sum()
        .backward();
    nn::utils::clip_grad_norm_(bags->parameters(), 0.01);
    return bags->weight.grad().cpu();
  };
  CHECK_SAME(result(kGpu), result(kCPU), 1e-6);
}

TEST_CASE("the profiler sees each kernel of a step that would be replayed") {
  const Regression model(kGpu);
  const auto step = model.compiled();
  const Tensor x = spread({5, 4}).cuda();
  for (int i = 0; i < 4; ++i) step(x, reals(0.1));
  const Profiler profiler;
  step(x, reals(0.1));
  CHECK_CONTAINS(profiler.table(), "matmul");
}

}  // namespace
}  // namespace astern::test
