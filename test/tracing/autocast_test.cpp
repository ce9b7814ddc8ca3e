#include <thread>

#include "test/support/device.h"
#include "test/support/op_table.h"
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

namespace F = nn::functional;

Tensor floats(IntArrayRef sizes, int variant = 0) {
  return spread(sizes, -1, 1, variant).to(kFloat32).to(chosen_device());
}
Tensor parameter(IntArrayRef sizes, int variant = 1) { return floats(sizes, variant).requires_grad_(); }

TEST_CASE("Autocast narrows products, widens losses, and leaves the rest alone", "[table]") {
  const Tensor x = floats({4, 4}), small = x.to(kBFloat16), images = x.view({1, 1, 4, 4});
  const bool is_on_gpu = x.is_cuda();
  const Autocast guard(kBFloat16);
  CHECK_SAME(mm(x, x), mm(small, small));
  for (const Tensor& product : {matmul(x, small), linear(x, x, x[0]), einsum("ij,jk", {x, x}), conv2d(images, images),
                                scaled_dot_product_attention(images, images, images)})
    CHECK(product.dtype() == kBFloat16);
  for (const Tensor& loss : {mse_loss(small, x), F::cross_entropy(small, x.argmax(1)), linalg_inv(small), small.prod()})
    CHECK(loss.dtype() == kFloat32);
  for (const Tensor& y : {small.exp(), small.sum(), small.softmax(0), layer_norm(small, {4})})
    CHECK(y.dtype() == (is_on_gpu ? kFloat32 : kBFloat16));
  CHECK(small.tanh().dtype() == kBFloat16);
  CHECK(mm(x.to(kFloat64), x.to(kFloat64)).dtype() == kFloat64);
  CHECK(mm(x.to(kInt64), x.to(kInt64)).dtype() == kInt64);
}

TEST_CASE("Ops in place and with an output are not autocast") {
  const Tensor x = floats({4, 4}), expected = addmm(x, x, x);
  const Autocast guard(kBFloat16);
  CHECK_SAME(x.clone().addmm_(x, x), expected);
  CHECK_SAME(addmm_out(empty_like(x), x, x, x), expected);
}

TEST_CASE("Guards nest, and LibTorch's switches are the same state") {
  const Tensor x = floats({2, 2});
  {
    const Autocast outer(kCPU, kHalf);
    CHECK((autocast::is_autocast_enabled(kCPU) && !autocast::is_autocast_enabled(kCUDA)));
    {
      const Autocast inner(kHalf, /*enabled=*/false);
      CHECK(mm(x, x).dtype() == kFloat32);
    }
    CHECK(mm(x, x).dtype() == kHalf);
  }
  CHECK(autocast::get_autocast_dtype(kCPU) == kBFloat16);
  CHECK(mm(x, x).dtype() == kFloat32);
  CHECK_THROWS_WITH(Autocast(kFloat32), Catch::Contains("bfloat16 or float16, not float32"));
  CHECK(!autocast::is_autocast_enabled(kCPU));
}

TEST_CASE("A weight is converted once, and again when it has changed") {
  const Tensor x = floats({2, 3}), w = parameter({3, 3});
  const Autocast guard(kBFloat16);
  const auto is_fresh = [&] { return equal(mm(x, w), mm(x, w.detach().clone())); };
  {
    const NoGradGuard no_grad;
    mm(x, w);
  }
  const Tensor leaf = parameter({2, 3});
  const Tensor first = mm(leaf, w);  // It has saved both copies.
  const int64_t before = memory::stats().live_bytes;
  const Tensor second = mm(leaf, w), fresh = second.detach().clone();
  const int64_t with_two_results = memory::stats().live_bytes - before;
  const Tensor third = second.detach().clone();
  CHECK(2 * (memory::stats().live_bytes - before) == 3 * with_two_results);
  for (int pass = 0; pass < 2; ++pass) mm(x, w).sum().backward();
  CHECK_SAME(w.grad(), 2 * x.to(kBFloat16).t().sum(1, true).expand({3, 3}).to(kFloat32));

  w.detach().add_(1);
  CHECK(is_fresh());
  const Tensor alias = w.data();
  CHECK(is_fresh());
  alias.add_(1);
  CHECK(is_fresh());
  std::thread([&] { w.data().add_(1); }).join();
  CHECK(is_fresh());
  w.set_data(floats({3, 3}, 2));
  CHECK(is_fresh());
  float* elements = w.data_ptr<float>();
  CHECK(is_fresh());
  elements[0] = 7;
  CHECK(is_fresh());
}

TEST_CASE("The gradients of a weight's uses are summed in float32") {
  const Tensor x = ones({1, 1}), w = ones({1, 1}).requires_grad_();
  const Autocast guard(kBFloat16);
  Tensor sum = zeros({1, 1});
  for (int use = 0; use < 600; ++use) sum = sum + mm(x, w);
  sum.backward();
  CHECK(w.grad().item<double>() == 600);
}

TEST_CASE("Accumulation sums narrow gradients and losses in float32") {
  const Tensor w = ones({2}, kBFloat16).requires_grad_();
  const Accumulated all =
      gradient_accumulation([&](const Tensors& batch, Tensors&) { return (batch[0] * w).mean(); },
                            {ones({1024, 2}, kBFloat16)}, {}, {.compile = {.frozen = GENERATE(false, true)}});
  CHECK_SAME(all.loss, ones({}, kBFloat16));
  CHECK_SAME(w.grad(), full({2}, 0.5, kBFloat16));
}

FUNCTION_TEST("Backward inside the guard keeps float32 derivatives in float32") {
  const Tensor x = floats({3, 3}), w = parameter({3, 3});
  const Tensor loss = mm(x, w).sum();
  const Autocast guard(kBFloat16);
  loss.backward();
  CHECK_SAME(w.grad(), mm(x.t().to(kFloat64), ones({3, 3}, kFloat64)).to(kFloat32), 1e-6);
}

FUNCTION_TEST("A compiled step under autocast trains exactly as the eager one does") {
  const bool is_frozen = GENERATE(false, true), guards_inside = GENERATE(false, true);
  const auto train = [&](bool compiles) {
    const Tensors weights{parameter({8, 5}), parameter({8}, 2), parameter({3, 8}, 3)};
    optim::SGD optimizer(weights, 0.1);
    const auto step = [&](const Tensor& x) {
      optimizer.zero_grad();
      optional<Autocast> guard;
      if (guards_inside) guard.emplace(kBFloat16);
      const Tensor loss = mse_loss(linear(gelu(linear(x, weights[0], weights[1])), weights[2]), x.slice(1, 2));
      guard.reset();
      loss.backward();
      optimizer.step();
      return loss.detach();
    };
    const auto compiled = compile(step, {.strict = true, .frozen = is_frozen});
    const Autocast outer(kBFloat16, !guards_inside);
    for (int i = 0; i < 6; ++i) {
      const Tensor probe = floats({1, 5});
      CHECK_SAME(linear(probe, weights[0]), linear(probe, weights[0].detach().clone()));
      compiles ? compiled(floats({4, 5}, i)) : step(floats({4, 5}, i));
    }
    return weights;
  };
  const Tensors expected = train(false), found = train(true);
  for (size_t i = 0; i < found.size(); ++i) CHECK_SAME(found[i], expected[i]);
}

TEST_CASE("Switching autocast is a miss, which the log names") {
  const Compiled compiled;
  const Tensor w = parameter({2, 2});
  const auto square = strictly([](const Tensor& x) { return mm(x, x); });
  for (int i = 0; i < 3; ++i) CHECK(square(w.detach()).dtype() == kFloat32);
  w.register_hook(traced([](const Tensor& grad) { return mm(grad, full({2, 2}, 1.001)).to(kFloat32); }));
  CHECK_SAME(autograd::grad({w.sum()}, {w})[0], full({2, 2}, 2.002));

  const Autocast guard(kBFloat16);
  CHECK(square(w.detach()).dtype() == kBFloat16);
  CHECK_SAME(autograd::grad({w.sum()}, {w})[0], full({2, 2}, 2.0));
  CHECK_THAT(compiled.log, Catch::Contains("autocast was off, now bfloat16"));
}

FUNCTION_TEST("A checkpoint recomputes under the autocast of its first run") {
  const Tensor x = floats({4, 3}), w = parameter({3, 3});
  const auto block = [&](const Tensor& h) { return mm(mm(h, w).tanh(), w).sin(); };
  const auto gradient = [&](bool checkpoints) {
    optional<Autocast> guard(std::in_place, kBFloat16);
    const Tensor h = mm(x, w), loss = (checkpoints ? checkpoint(block, h) : block(h)).sum();
    guard.reset();
    return autograd::grad({loss}, {w})[0];
  };
  CHECK_SAME(gradient(true), gradient(false), 0.02);
}

TEST_CASE("Accumulation under autocast gives the mean of the micro-batches' gradients") {
  const Tensor batches = floats({5, 4, 3}), w = parameter({3, 2});
  const auto micro_step = [&](const Tensors& batch, Tensors& /*carried*/) {
    return mm(batch[0], w).to(kFloat32).square().sum();
  };
  const Autocast guard(kBFloat16);
  Tensors none, each;
  for (const Tensor& batch : batches.unbind()) each.push_back(autograd::grad({micro_step({batch}, none) / 5}, {w})[0]);
  gradient_accumulation(micro_step, {batches}, {}, {.compile = {.strict = true, .frozen = GENERATE(false, true)}});
  CHECK_SAME(w.grad(), stack(each).sum(0), 1e-6);
}

TEST_CASE("Layers with float32 weights take narrow inputs under autocast") {
  manual_seed(0);
  nn::Linear first(6, 6);
  nn::LSTM lstm(nn::LSTMOptions(6, 6).num_layers(2).bidirectional(true));
  nn::GRU gru(6, 6);
  nn::LSTMCell cell(6, 6);
  nn::BatchNorm1d norm(3);
  nn::MultiheadAttention attention(nn::MultiheadAttentionOptions(6, 2).add_bias_kv(true));
  nn::TransformerEncoderLayer encoder(nn::TransformerEncoderLayerOptions(6, 2).dim_feedforward(8).dropout(0));
  const Tensor mask = floats({5, 5}, 1);
  const auto run = [&] {
    const Tensor h = first(floats({5, 3, 6}));
    return Tensors{std::get<0>(lstm(h)),
                   std::get<0>(gru(h)),
                   std::get<0>(cell(h[0])),
                   norm(h),
                   std::get<0>(attention(h, h, h, Tensor(), true, mask)),
                   encoder(h, mask)};
  };
  const Tensors expected = run();
  const Autocast guard(kBFloat16);
  const Tensors found = run();
  for (size_t i = 0; i < found.size(); ++i) {
    CAPTURE(i);
    CHECK(found[i].dtype() == kBFloat16);
    CHECK_SAME(found[i].to(kFloat32), expected[i], 0.04);
    CHECK(autograd::grad({found[i].square().sum()}, {first->weight}, {}, true)[0].isfinite().all().item<bool>());
  }
}

}  // namespace
}  // namespace astern::test
