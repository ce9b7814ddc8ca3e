// Attention in blocks, at lengths that take several, against the formula.
#include <cmath>
#include <functional>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using Tensors = std::vector<Tensor>;

Tensor noise(IntArrayRef sizes) { return randn(sizes, kFloat64).requires_grad_(); }

Tensor by_formula(In q, In k, In v, In added, double p) {
  const Tensor weights = (matmul(q, k.mT()) / std::sqrt(q.size(-1)) + added).softmax(-1);
  return matmul(dropout(weights, p, true), v);
}

/// The result, and its gradients.
Tensors outcome(const std::function<Tensor()>& attend, const Tensors& inputs) {
  manual_seed(3);
  const Tensor result = attend();
  Tensors all = autograd::grad({result.sin().sum()}, inputs);
  all.push_back(result);
  return all;
}

void check_alike(const Tensors& actual, const Tensors& expected) {
  for (size_t i = 0; i < actual.size(); ++i) CHECK_SAME(actual[i], expected[i], 1e-11);
}

BACKWARD_TEST("attention across the edges of its blocks follows the formula") {
  const auto check = [](int64_t targets, int64_t sources) {
    CAPTURE(targets, sources);
    manual_seed(targets);
    const Tensor q = noise({2, targets, 3}), k = noise({2, 3, sources}).mT(), v = noise({2, sources, 2});
    const Tensor causal = full({targets, sources}, -INFINITY, kFloat64).triu(1),
                 added = randn({sources, targets}, kFloat64).t();
    // The first blocks of a row see nothing.
    const Tensor allowed = arange(sources) >= sources - 3, padding = where(allowed, 0.0, -INFINITY).to(kFloat64);
    const auto compare = [&](const Tensor& mask, bool is_causal, const Tensor& term, double p, const Tensors& inputs) {
      check_alike(outcome([&] { return scaled_dot_product_attention(q, k, v, mask, p, is_causal); }, inputs),
                  outcome([&] { return by_formula(q, k, v, term, p); }, inputs));
    };
    compare({}, true, causal, 0.3, {q, k, v});
    compare(added, false, added, 0, {v});
    compare(allowed, false, padding, 0, {q});
  };
  check(131, 5);
  check(3, 263);
}

TEST_CASE("long causal attention follows the formula") {
  const auto [targets, sources] = GENERATE(table<int64_t, int64_t>({{601, 601}, {300, 530}, {530, 300}}));
  const Tensor q = noise({1, targets, 17}), k = noise({1, sources, 17}), v = noise({1, sources, 9});
  const Tensor causal = full({targets, sources}, -INFINITY, kFloat64).triu(1);
  check_alike(outcome([&] { return scaled_dot_product_attention(q, k, v, {}, 0.1, true); }, {q, k, v}),
              outcome([&] { return by_formula(q, k, v, causal, 0.1); }, {q, k, v}));
}

TEST_CASE("a row that a large finite mask hides has even weights, in backward too") {
  const Tensor q = randn({2, 4}), k = randn({5, 4}), v = randn({5, 1}).requires_grad_();
  scaled_dot_product_attention(q, k, v, full({2, 5}, -1e30)).sum().backward();
  CHECK_SAME(v.grad(), full({5, 1}, 0.4), 1e-6);
}

TEST_CASE("multi-head attention gives the same with and without its weights") {
  nn::MultiheadAttention attention(nn::MultiheadAttentionOptions(6, 2).dropout(0.2).add_bias_kv(true));
  attention->to(kFloat64);
  const Tensor x = noise({270, 3, 6}), padding = rand({3, 270}) < 0.3;
  const Tensor mask = GENERATE(false, true) ? rand({270, 270}) < 0.3 : randn({6, 270, 270}, kFloat64);
  const auto with = [&](bool need_weights) {
    return outcome([&] { return std::get<0>(attention(x, x, x, padding, need_weights, mask)); },
                   {x, attention->in_proj_weight});
  };
  check_alike(with(false), with(true));
}

TEST_CASE("attention's result, and a small mask, may change before backward") {
  const Tensor q = noise({1, 9, 4}), mask = rand({9, 9}) < 0.8;
  const Tensor expected = autograd::grad({scaled_dot_product_attention(q, q, q, mask).sum() * 2}, {q})[0];
  const Tensor result = scaled_dot_product_attention(q, q, q, mask).mul_(2);
  mask.fill_(false);
  CHECK_SAME(autograd::grad({result.sum()}, {q})[0], expected, 1e-12);
}

TEST_CASE("a large mask may be an expanded one that changes, or come from inference mode") {
  const Tensor q = randn({600, 2}).requires_grad_(), row = ones({1, 600}, kBool);
  const Tensor cached = [] {
    const InferenceMode inference;
    return ones({600, 600}, kBool);
  }();
  const Tensor result =
      scaled_dot_product_attention(q, q, q, row.expand({600, 600})) + scaled_dot_product_attention(q, q, q, cached);
  row.fill_(false);
  CHECK_SAME(autograd::grad({result.sum()}, {q})[0],
             2 * autograd::grad({scaled_dot_product_attention(q, q, q).sum()}, {q})[0], 1e-5);
}

TEST_CASE("multi-head attention refuses a dropout that is no probability") {
  const Tensor x = ones({2, 1, 2});
  CHECK_ERROR(nn::MultiheadAttention(nn::MultiheadAttentionOptions(2, 1).dropout(-0.5))(x, x, x, Tensor(), false),
              "but is -0.5");
}

TEST_CASE("attention's memory is linear in the length") {
  constexpr int64_t kLength = 3000;
  const Tensor q = randn({1, 4, kLength, 4}).requires_grad_(), k = randn({1, 2, kLength, 4}).requires_grad_();
  const Tensor mask = ones({kLength, kLength}, kBool).tril(), forbidden = ~mask, padding = zeros({1, kLength}, kBool);
  nn::TransformerEncoderLayer layer(nn::TransformerEncoderLayerOptions(4, 2).dim_feedforward(4));
  const std::function<void()> steps[] = {
      [&] { scaled_dot_product_attention(q, k, k, {}, 0.1, true, {}, true).sum().backward(); },
      [&] { scaled_dot_product_attention(q, q, q, mask).sum().backward(); },
      [&] { layer(q[0][0].unsqueeze(1), forbidden, padding).sum().backward(); }};
  const int threads = get_num_threads();
  set_num_threads(2);
  for (const std::function<void()>& step : steps) {
    for (const std::function<void()>& mode : {step, std::function<void()>(compile(step))}) {
      memory::reset_peak();
      const int64_t before = memory::stats().live_bytes;
      mode();
      CHECK(memory::stats().peak_bytes - before < kLength * kLength / 2);
    }
  }
  set_num_threads(threads);
}

}  // namespace
}  // namespace astern::test
