// Expected values come from each op's defining formula, written in simpler ops.
#include <cmath>
#include <limits>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each with other values.
Tensors spreads(const std::vector<std::vector<int64_t>>& shapes) {
  Tensors tensors;
  for (const auto& sizes : shapes) tensors.push_back(spread(sizes, -1, 1, static_cast<int>(tensors.size())));
  return tensors;
}

Tensor standard(In x, IntArrayRef dims, double eps = 1e-5) {
  return (x - x.mean(dims, true)) / (x.var(dims, false, true) + eps).sqrt();
}

Tensor by_channel(In x, In weight, In bias) { return x * weight.unsqueeze(1) + bias.unsqueeze(1); }

TEST_CASE("normalisations follow their formulas, to the second derivative", "[table]") {
  // clang-format off
  check_ops({
      {"layer_norm", [](In x, In w, In b) { return layer_norm(x, {3}, w, b); }, spreads({{2, 3}, {3}, {3}}),
       [](In x, In w, In b) { return standard(x, 1) * w + b; }, "NativeLayerNormBackward0"},
      {"layer_norm of everything", [](In x, In w) { return layer_norm(x, {2, 2}, w, {}, 0.5); },
       spreads({{2, 2}, {2, 2}}), [](In x, In w) { return standard(x, {0, 1}, 0.5) * w; }, "", {}, kSkipStrided},
      {"rms_norm", [](In x, In w) { return rms_norm(x, {3}, w, 0.25); }, spreads({{2, 3}, {3}}),
       [](In x, In w) { return x / ((x * x).mean(1, true) + 0.25).sqrt() * w; }, "", {}, kSkipStrided},
      {"group_norm", [](In x, In w, In b) { return group_norm(x, 2, w, b); }, spreads({{2, 4, 2}, {4}, {4}}),
       [](In x, In w, In b) { return by_channel(standard(x.view({2, 2, 4}), 2).view_as(x), w, b); },
       "NativeGroupNormBackward0"},
      {"batch_norm", [](In x, In w, In b) { return batch_norm(x, w, b, {}, {}, true, 0.1, 1e-5, false); },
       spreads({{2, 2, 3}, {2}, {2}}), [](In x, In w, In b) { return by_channel(standard(x, {0, 2}), w, b); },
       "NativeBatchNormBackward0"},
      {"batch_norm in evaluation",
       [](In x, In w, In b) {
         return batch_norm(x, w, b, tensor({1, -2}, x.options()), tensor({3, 8}, x.options()), false, 0.1, 1, false);
       },
       spreads({{3, 2}, {2}, {2}}), [](In x, In w, In b) { return (x - reals({1, -2})) / reals({2, 3}) * w + b; },
       "NativeBatchNormBackward0", {}, kSkipStrided},
      {"instance_norm", [](In x, In w, In b) { return instance_norm(x, w, b, {}, {}, true, 0.1, 1e-5, false); },
       spreads({{2, 2, 3}, {2}, {2}}), [](In x, In w, In b) { return by_channel(standard(x, 2), w, b); }, "", {},
       kSkipStrided},
  });
  // clang-format on
}

TEST_CASE("normalisation stays accurate far from zero") {
  const Tensor x = tensor({{-3.0F, -1.0F, 1.0F, 3.0F}});
  CHECK_SAME(layer_norm(x + 1e6, {4}), x / std::sqrt(5 + 1e-5), 1e-6);
}

TEST_CASE("normalisation keeps channels last where LibTorch does, and takes empty batches") {
  const Tensor x = spread({2, 3, 2, 4}).permute({0, 3, 1, 2});
  CHECK(group_norm(x, 2).strides() == x.strides());
  CHECK(batch_norm(x, {}, {}, {}, {}, true, 0.1, 1e-5, false).strides() == x.strides());
  CHECK(layer_norm(x, {2}).is_contiguous());

  const Tensor weight = leaf({1, 2}), mean = reals({3, 4}), variance = reals({5, 6});
  batch_norm(empty({0, 2}, kFloat64), weight, {}, mean, variance, true, 0.1, 1e-5, false).sum().backward();
  CHECK_VALUES(weight.grad(), {0, 0});
  CHECK_VALUES(mean, {3, 4});
}

BACKWARD_TEST("running statistics move towards the unbiased moments, and leave an earlier graph alone") {
  const Tensor x = leaf({{1}, {5}}), weight = leaf({1}), mean = reals({1}), variance = reals({4});
  const Tensor evaluated = batch_norm(x, weight, {}, mean, variance, false, 0.25, 0, false);
  batch_norm(x, weight, {}, mean, variance, true, 0.25, 0, false);
  CHECK_VALUES(mean, {1.5});
  CHECK_VALUES(variance, {5});
  evaluated.sum().backward();
  CHECK_VALUES(x.grad(), {{0.5}, {0.5}});
  CHECK_VALUES(weight.grad(), {2});
}

Tensor reseeded(In x) {
  manual_seed(3);
  return x;
}

// 1 where dropout with a probability of 0.4 keeps an element.
Tensor kept(IntArrayRef sizes) { return reseeded(empty(sizes, kFloat64)).bernoulli_(0.6); }

Tensor alpha_dropped(In x, In keeps) {
  constexpr double limit = -1.7580993408473766;
  return (where(keeps == 1, x, limit) - 0.4 * limit) / std::sqrt(0.6 + 0.6 * 0.4 * limit * limit);
}

TEST_CASE("each kind of dropout uses one mask forward and backward", "[table]") {
  const Tensors x = spreads({{2, 3, 2}});
  REQUIRE(kept({2, 3, 1}).var().item<double>() > 0);
  // clang-format off
  check_ops({
      {"feature_dropout", [](In x) { return feature_dropout(reseeded(x), 0.4, true); }, x,
       [](In x) { return x * kept({2, 3, 1}) / 0.6; }, "MulBackward0",
       [](In x) { return feature_dropout_(reseeded(x), 0.4, true); }},
      {"alpha_dropout", [](In x) { return alpha_dropout(reseeded(x), 0.4, true); }, x,
       [](In x) { return alpha_dropped(x, kept({2, 3, 2})); }, "AddBackward0",
       [](In x) { return alpha_dropout_(reseeded(x), 0.4, true); }, kSkipStrided},
      {"feature_alpha_dropout", [](In x) { return feature_alpha_dropout(reseeded(x), 0.4, true); }, x,
       [](In x) { return alpha_dropped(x, kept({2, 3, 1})); }, "AddBackward0",
       [](In x) { return feature_alpha_dropout_(reseeded(x), 0.4, true); }, kSkipStrided},
  });
  // clang-format on
  CHECK_SAME(dropout(reals({1.0, -1.0, kInfinity}), 1, true), reals({0.0, -0.0, std::nan("")}));
}

TEST_CASE("dropout keeps one byte an element for backward") {
  constexpr int64_t count = 1 << 16;
  const Tensor x = ones({count}, kFloat64).requires_grad_();
  dropout(x, 0.5, true);
  const int64_t before = memory::stats().live_bytes;
  const Tensor y = dropout(x, 0.5, true);
  CHECK(memory::stats().live_bytes - before < 10 * count);
}

Tensor attention(In q, In k, In v, In added, double scale = std::sqrt(0.5)) {
  return matmul((matmul(q, k.mT()) * scale + added).softmax(-1), v);
}

TEST_CASE("attention follows its formula, to the second derivative", "[table]") {
  // clang-format off
  check_ops({
      {"causal", [](In q, In k, In v) { return scaled_dot_product_attention(q, k, v, {}, 0, true); },
       spreads({{1, 2, 2, 2}, {1, 2, 3, 2}, {1, 2, 3, 2}}),
       [](In q, In k, In v) { return attention(q, k, v, full({2, 3}, -kInfinity).triu(1)); }},
      {"a learnt mask, a scale and broadcasting",
       [](In q, In k, In v, In m) { return scaled_dot_product_attention(q, k, v, m, 0, false, 0.3); },
       spreads({{2, 2, 2}, {3, 2}, {1, 3, 1}, {1, 3}}),
       [](In q, In k, In v, In m) { return attention(q, k, v, m, 0.3); }, "", {}, kSkipStrided},
      {"a bool mask with an empty row", [](In q, In k, In m) { return scaled_dot_product_attention(q, k, k, m); },
       {spread({2, 2}), spread({3, 2}, -1, 1, 1), tensor({{true, false, true}, {false, false, false}})},
       [](In q, In k) { return attention(q, k, k, reals({0.0, -kInfinity, 0.0})) * reals({{1}, {0}}); }, "", {},
       kSkipStrided},
      {"grouped queries", [](In q, In k) { return scaled_dot_product_attention(q, k, k, {}, 0, false, {}, true); },
       spreads({{1, 4, 1, 2}, {1, 2, 2, 2}}),
       [](In q, In k) { return attention(q.view({1, 2, 2, 2}), k, k, reals(0)).view_as(q); },
       "ScaledDotProductFlashAttentionForCpuBackward0", {}, kSkipStrided},
      {"dropout", [](In q, In k) { return scaled_dot_product_attention(reseeded(q), k, k, {}, 0.4); },
       spreads({{2, 2}, {3, 2}}),
       [](In q, In k) { return mm(attention(q, k, eye(3, kFloat64), reals(0)) * kept({2, 3}) / 0.6, k); }, "", {},
       kSkipStrided},
  });
  // clang-format on
}

TEST_CASE("attention's result has the query's order in memory, and is zero with no sources") {
  const Tensor q = spread({2, 3, 2, 4}).transpose(1, 2), none = empty({2, 2, 0, 4}, kFloat64);
  CHECK(scaled_dot_product_attention(q, q, q).strides() == q.strides());
  CHECK_SAME(scaled_dot_product_attention(q, none, none), zeros_like(q));
}

Tensors lstm_step(In x, In h, In c, In w_ih, In w_hh) {
  const Tensors gates = (linear(x, w_ih) + linear(h, w_hh)).chunk(4, 1);
  const Tensor next = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next.tanh(), next};
}

Tensor gru_step(In x, In h, In w_ih, In w_hh, In b_ih, In b_hh) {
  const Tensors a = linear(x, w_ih, b_ih).chunk(3, 1), b = linear(h, w_hh, b_hh).chunk(3, 1);
  const Tensor update = (a[1] + b[1]).sigmoid();
  return (1 - update) * (a[2] + (a[0] + b[0]).sigmoid() * b[2]).tanh() + update * h;
}

Tensors lstm_both_ways(In x, In h, In c, In w_ih, In w_hh) {
  const Tensors first = lstm_step(x[0], h[0], c[0], w_ih, w_hh), last = lstm_step(x[1], first[0], first[1], w_ih, w_hh);
  const Tensors back = lstm_step(x[1], h[1], c[1], w_ih, w_hh), front = lstm_step(x[0], back[0], back[1], w_ih, w_hh);
  return {stack({cat({first[0], front[0]}, 1), cat({last[0], back[0]}, 1)}), stack({last[0], front[0]}),
          stack({last[1], front[1]})};
}

// Two steps, each way, with one set of weights.
Tensors both_ways(In x, In h, In w_ih, In w_hh) {
  const auto step = [&](In input, In state) { return (linear(input, w_ih) + linear(state, w_hh)).tanh(); };
  const Tensor first = step(x[0], h[0]), last = step(x[1], first), back = step(x[1], h[1]), front = step(x[0], back);
  return {stack({cat({first, front}, 1), cat({last, back}, 1)}), stack({last, front})};
}

Tensors listed(const std::tuple<Tensor, Tensor>& pair) { return {std::get<0>(pair), std::get<1>(pair)}; }

TEST_CASE("recurrent ops follow their formulas, to the second derivative", "[table]") {
  // clang-format off
  check_ops({
      {"lstm_cell", [](In x, In h, In c, In a, In b) { return listed(lstm_cell(x, {h, c}, a, b)); },
       spreads({{2, 1}, {2, 2}, {2, 2}, {8, 1}, {8, 2}}),
       [](In x, In h, In c, In a, In b) { return lstm_step(x, h, c, a, b); }},
      {"lstm", [](In x, In h, In c, In a, In b) {
         const auto [output, last_h, last_c] = lstm(x, {h, c}, {a, b, a, b}, false, 1, 0, true, true, false);
         return Tensors{output, last_h, last_c};
       },
       spreads({{2, 1, 1}, {2, 1, 2}, {2, 1, 2}, {8, 1}, {8, 2}}),
       [](In x, In h, In c, In a, In b) { return lstm_both_ways(x, h, c, a, b); }, "CatBackward0", {}, kSkipStrided},
      {"gru_cell", [](const Tensors& t) { return gru_cell(t[0], t[1], t[2], t[3], t[4], t[5]); },
       spreads({{2, 1}, {2, 2}, {6, 1}, {6, 2}, {6}, {6}}),
       [](const Tensors& t) { return gru_step(t[0], t[1], t[2], t[3], t[4], t[5]); }, "", {}, kSkipStrided},
      {"rnn_relu_cell", [](In x, In h, In a, In b, In bias) { return rnn_relu_cell(x, h, a, b, {}, bias); },
       spreads({{2, 1}, {2, 2}, {2, 1}, {2, 2}, {2}}),
       [](In x, In h, In a, In b, In bias) { return (linear(x, a) + linear(h, b, bias)).relu(); }, "ReluBackward0", {},
       kSkipStrided},
      {"rnn_tanh", [](In x, In h, In a, In b) { return listed(rnn_tanh(x, h, {a, b, a, b}, false, 1, 0, true, true, false)); },
       spreads({{2, 1, 1}, {2, 1, 2}, {2, 1}, {2, 2}}), [](In x, In h, In a, In b) { return both_ways(x, h, a, b); },
       "CatBackward0", {}, kSkipStrided},
      {"pad_sequence", [](In a, In b) { return pad_sequence({a, b}, true, 9, "left"); }, {counting({1}), counting({2})},
       gives({{9, 1}, {1, 2}}), "", {}, kSkipStrided},
  });
  // clang-format on
}

TEST_CASE("a norm and an LSTM do not depend on operands that no gradient needs") {
  const Tensor x = spread({2, 1, 2}), gain = spread({2}).requires_grad_(), bias = spread({2}).requires_grad_();
  const Tensor frozen = spread({8, 2}), trained = spread({8, 2}).requires_grad_(), h = zeros({1, 1, 2}, kFloat64);
  const auto gradients = [&](bool changes_operands) {
    const Tensor input = x.clone(), weight = gain * 1, input_weight = trained * 1;
    const auto run = [&](In sequence, In w_ih) {
      return std::get<0>(lstm(sequence, {h, h}, {w_ih, trained}, false, 1, 0, true, false, false));
    };
    const Tensor total =
        layer_norm(input, {2}, {}, bias) + layer_norm(x, {2}, weight) + run(input, frozen) + run(x, input_weight);
    if (changes_operands) {
      for (const Tensor& operand : {input, weight, input_weight}) operand.detach().zero_();
    }
    const Tensors all = autograd::grad({total.sum()}, {gain, bias, trained});
    return cat({all[0], all[1], all[2].flatten()});
  };
  CHECK_SAME(gradients(true), gradients(false));
}

TEST_CASE("arguments that do not fit are refused, with their shapes") {
  const Tensor x = ones({2, 4, 3}), v = ones({4}), m = ones({4, 3}), h = ones({1, 4, 4});
  CHECK_ERROR(layer_norm(x, {4}), "layer_norm: an input of shape [2, 4, 3] does not end in the normalized_shape [4]");
  CHECK_ERROR(layer_norm(x, {3}, v), "layer_norm: the weight has shape [4]");
  CHECK_ERROR(layer_norm(x, {4, 3}, m.to(kFloat64)), "the weight is float64");
  CHECK_ERROR(rms_norm(x.to(kInt64), {3}), "rms_norm");
  CHECK_ERROR(group_norm(x, 3), "group_norm: cannot divide the 4 channels");
  CHECK_ERROR(group_norm(x, 0), "into 0 groups");
  CHECK_ERROR(batch_norm(v, {}, {}, {}, {}, true, 0, 1, false), "must be [batch, channels, ...]");
  CHECK_ERROR(batch_norm(x, m, {}, {}, {}, true, 0, 1, false), "has 4 channels, but the weight has shape [4, 3]");
  CHECK_ERROR(batch_norm(x, {}, {}, {}, {}, false, 0, 1, false), "evaluation needs");
  CHECK_ERROR(batch_norm(x, {}, {}, v, {}, true, 0, 1, false), "given together");
  CHECK_ERROR(instance_norm(x, {}, {}, v, v.clone().requires_grad_(), true, 0, 1, false), "no gradient");
  CHECK_ERROR(feature_dropout(v, 0.5, true), "feature_dropout: the input must be");
  CHECK_ERROR(scaled_dot_product_attention(x, x.mT(), x), "got [2, 4, 3], [2, 3, 4] and [2, 4, 3]");
  CHECK_ERROR(scaled_dot_product_attention(x, x, x, m), "a mask of shape [4, 3] does not broadcast");
  CHECK_ERROR(scaled_dot_product_attention(x, x, x, h, 0, true), "is_causal");
  CHECK_ERROR(scaled_dot_product_attention(x, x, x, h.to(kInt64)), "the mask must be bool");
  CHECK_ERROR(scaled_dot_product_attention(x, ones({3, 4, 3}), x, {}, 0, false, {}, true), "enable_gqa");
  CHECK_ERROR(lstm_cell(m, {h[0]}, m, m), "lstm_cell: the state must be 2 tensors");
  CHECK_ERROR(gru_cell(m, h[0], m, h[0]), "weight_ih must have shape [12, 3]");
  CHECK_ERROR(rnn_tanh(x, h, {m, h[0]}, true, 1, 0, true, false, false), "expected 4 weights");
  CHECK_ERROR(rnn_tanh(x, h, {m, h[0]}, false, 1, 0, true, false, true), "the state's shape must be [1, 2]");
  CHECK_ERROR(rnn_tanh(x.slice(0, 0, 0), h, {m, h[0]}, false, 1, 0, true, false, false), "at least one step");
  CHECK_ERROR(pad_sequence({m, v}), "shapes [4, 3] and [4]");
}

// The expected values are LibTorch's.
TEST_CASE("With an eps of 0, batch_norm takes a constant channel to 0") {
  const Tensor x = leaf({{1, 1}, {1, 2}, {1, 4}});
  const Tensor y = batch_norm(x, {}, {}, {}, {}, /*training=*/true, 0.1, /*eps=*/0, false);
  (y * linspace(0.1, 0.9, 6, kFloat64).view({3, 2})).sum().backward();
  CHECK(y.allclose(reals({{0.0, -1.0690}, {0.0, -0.2673}, {0.0, 1.3363}}), 0, 1e-4));
  CHECK(x.grad().allclose(reals({{0.0, -0.0367}, {0.0, 0.0550}, {0.0, -0.0183}}), 0, 1e-4));
}

}  // namespace
}  // namespace astern::test
