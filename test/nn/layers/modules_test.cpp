#include <cmath>
#include <sstream>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using namespace nn;
using namespace nn::utils::rnn;
namespace F = nn::functional;

using Names = std::vector<std::string>;
using Shapes = std::vector<std::vector<int64_t>>;
using Inputs = const Tensors&;

// Hands out float64 tensors that any framework can reproduce.
class Waves {
 public:
  Tensor next(IntArrayRef sizes) {
    const Tensor positions = arange(empty(sizes).numel(), kFloat64).view(sizes);
    return ((positions * 0.9 + 1).pow(1.3) + ++phase_).sin();
  }

 private:
  int phase_ = 0;
};

// A weighted sum of all the elements.
double fingerprint(const Tensors& tensors) {
  double sum = 0;
  for (const Tensor& x : tensors) {
    if (x.defined()) sum += (x.flatten() * (arange(x.numel(), kFloat64) * 1.7 + 0.3).cos()).sum().item<double>();
  }
  return sum;
}

// What LibTorch 2.14 gives: for the results, for all gradients, and for the parameters and buffers afterwards.
struct Fingerprints {
  double results;
  double gradients;
  double state;
};

std::string text_of(const Module& module) { return (std::ostringstream() << module).str(); }

// Runs a clone, so that cloning is checked too. Its parameters and then its inputs are waves.
void check_module(const Module& original, const Shapes& shapes, const Fingerprints& expected,
                  const std::function<Tensors(const std::shared_ptr<Module>&, Inputs)>& run) {
  INFO(text_of(original));
  for (const bool compiles : {false, true}) {
    const std::shared_ptr<Module> module = original.clone();
    module->to(kFloat64);
    Waves waves;
    Tensors state = module->parameters(), inputs;
    for (const Tensor& parameter : state) parameter.detach().copy_(waves.next(parameter.sizes()) * 0.6);
    for (const auto& sizes : shapes) inputs.push_back(waves.next(sizes).requires_grad_());
    const Tensors results = run(module, inputs);
    Tensor loss = zeros({}, kFloat64);
    for (const Tensor& y : results) {
      if (y.requires_grad()) loss = loss + (y * waves.next(y.sizes())).sum();
    }
    if (compiles) {
      const CompiledAutograd compiled({.compiler = reference_compiler(), .strict = true});
      loss.backward();
    } else {
      loss.backward();
    }
    Tensors gradients;
    for (const Tensors& leaves : {inputs, state}) {
      for (const Tensor& x : leaves) gradients.push_back(x.grad());
    }
    for (const Tensor& buffer : module->buffers()) state.push_back(buffer);
    CHECK_SAME(reals({fingerprint(results), fingerprint(gradients), fingerprint(state)}),
               reals({expected.results, expected.gradients, expected.state}), 1e-6);
  }
}

template <class Holder, class Run>
void check(const Holder& holder, const Shapes& shapes, const Fingerprints& expected, Run run) {
  check_module(*holder, shapes, expected, [&](const std::shared_ptr<Module>& module, Inputs x) -> Tensors {
    Holder clone(std::dynamic_pointer_cast<typename Holder::ContainedType>(module));
    return {run(clone, x)};
  });
}

constexpr auto once = [](auto& m, Inputs x) { return m(x[0]); };
constexpr auto twice = [](auto& m, Inputs x) { return Tensors{m(x[0]), m(x[1])}; };
constexpr auto train_twice_then_evaluate = [](auto& m, Inputs x) {
  Tensors results = twice(m, x);
  m->eval();
  results.push_back(m(x[2]));
  return results;
};

Tensors listed(const std::tuple<Tensor, Tensor>& pair) { return {std::get<0>(pair), std::get<1>(pair)}; }
Tensors listed(const std::tuple<Tensor, std::tuple<Tensor, Tensor>>& results) {
  const auto& [output, state] = results;
  return {output, std::get<0>(state), std::get<1>(state)};
}

Tensor padding() { return tensor({{0, 0, 1, 0, 0}, {0, 0, 1, 1, 0}}).to(kBool); }

// clang-format off
TEST_CASE("normalisation layers give LibTorch's results, gradients and running statistics") {
  check(LayerNorm(LayerNormOptions({3, 4})), {{2, 3, 4}}, {0.485168, -5.101283, 2.498336}, once);
  check(LayerNorm(LayerNormOptions({4}).elementwise_affine(false).eps(0.01)), {{4, 3}}, {-1.379033, -4.418083, 0},
        [](auto& m, Inputs x) { return m(x[0].t()); });
  check(GroupNorm(2, 6), {{2, 6, 3}, {3, 6}, {2, 3, 2, 6}}, {-0.940658, 13.378109, 3.284695},
        [](auto& m, Inputs x) { return Tensors{m(x[0]), m(x[1]), m(x[2].permute({0, 3, 1, 2}))}; });
  check(LocalResponseNorm(LocalResponseNormOptions(4).alpha(0.5).k(2)), {{2, 5, 3}, {2, 3, 2, 2}},
        {2.329783, -3.010046, 0}, twice);
  check(BatchNorm1d(3), Shapes(3, {4, 3}), {-4.243607, 1.283791, 3.374693}, train_twice_then_evaluate);
  check(BatchNorm1d(BatchNormOptions(3).momentum(nullopt)), Shapes(3, {4, 3, 2}), {1.493939, 8.990171, 3.011366},
        train_twice_then_evaluate);
  check(BatchNorm2d(BatchNormOptions(3).affine(false).track_running_stats(false)), Shapes(3, {2, 3, 2, 2}),
        {3.745965, -1.588310, 0}, train_twice_then_evaluate);
  check(InstanceNorm1d(3), Shapes(3, {3, 5}), {4.821952, -0.927614, 0}, train_twice_then_evaluate);
  check(InstanceNorm2d(InstanceNormOptions(3).affine(true).track_running_stats(true).momentum(0.3)),
        Shapes(3, {2, 3, 2, 3}), {-1.865493, 6.353958, 1.253048}, train_twice_then_evaluate);
}

TEST_CASE("embeddings give LibTorch's results and gradients") {
  check(Embedding(EmbeddingOptions(5, 3).padding_idx(-1).max_norm(0.75).norm_type(1).scale_grad_by_freq(true)), {},
        {0.262247, 1.933352, 1.009190}, [](auto& m, Inputs) { return m(tensor({1, 4, 1, 0})); });
  check(EmbeddingBag(5, 3), {}, {1.776693, 2.025407, 1.665527}, [](auto& m, Inputs) {
    return Tensors{m(tensor({{1, 4}, {1, 0}})), m(tensor({1, 4, 1, 0, 2}), tensor({0, 2, 2}))};
  });
  check(EmbeddingBag(EmbeddingBagOptions(5, 3).mode(kMax).padding_idx(1).max_norm(0.5)), {},
        {0.148029, 0.020804, 0.846717}, [](auto& m, Inputs) { return m(tensor({1, 1, 4, 1, 0, 2}), tensor({0, 2, 2})); });
  check(EmbeddingBag(EmbeddingBagOptions(5, 3).mode(kSum).include_last_offset(true).padding_idx(-1)), {{5}},
        {-0.498822, 0.331860, 1.665527},
        [](auto& m, Inputs x) { return m(tensor({1, 4, 1, 0, 2}), tensor({0, 2, 2, 5}), x[0]); });
}

TEST_CASE("attention and transformers give LibTorch's results and gradients") {
  check(MultiheadAttention(6, 2), {{3, 2, 6}, {5, 2, 6}, {3, 5}}, {0.062666, 0.654847, 2.579239},
        [](auto& m, Inputs x) { return listed(m(x[0], x[1], x[1], padding(), true, x[2], false)); });
  check(MultiheadAttention(6, 3), {{3, 2, 6}, {5, 2, 6}, {5, 2, 6}, {3, 5}}, {-2.031275, 1.508922, 2.579239},
        [](auto& m, Inputs x) { return listed(m(x[0], x[1], x[2], Tensor(), false, (x[3] > 0).to(x[3].dtype()))); });
  check(MultiheadAttention(MultiheadAttentionOptions(6, 2).kdim(4).vdim(4).add_bias_kv(true).add_zero_attn(true)),
        {{3, 2, 6}, {5, 2, 4}, {5, 2, 4}, {3, 5}}, {0.871777, 21.217734, 1.830358},
        [](auto& m, Inputs x) { return listed(m(x[0], x[1], x[2], padding(), true, x[3].detach())); });
  check(TransformerEncoderLayer(TransformerEncoderLayerOptions(4, 2).dim_feedforward(6).dropout(0).activation(kGELU)),
        {{5, 2, 4}}, {-1.576727, -8.729073, 0.657989},
        [](auto& m, Inputs x) { return m(x[0], TransformerImpl::generate_square_subsequent_mask(5), padding()); });
  check(Transformer(TransformerOptions(4, 2, 1, 2).dim_feedforward(6).dropout(0)), {{5, 2, 4}, {3, 2, 4}, {3, 5}},
        {3.528963, 3.630775, 0.631450}, [](auto& m, Inputs x) {
          const Tensor causal = TransformerImpl::generate_square_subsequent_mask(3);
          return m->forward(x[0], x[1], {}, causal, x[2].detach(), padding(), {}, padding());
        });
}

TEST_CASE("recurrent layers give LibTorch's results and gradients") {
  check(RNN(RNNOptions(3, 4).nonlinearity(kReLU).bias(false).num_layers(2).batch_first(true).dropout(0.25)),
        {{5, 2, 3}, {2, 5, 4}}, {0.333448, -5.835256, -0.142814}, [](auto& m, Inputs x) {
          m->eval();
          return listed(m(x[0], x[1]));
        });
  check(GRU(GRUOptions(3, 4).bidirectional(true).num_layers(2)), {{5, 2, 3}, {4, 2, 4}},
        {0.253978, 10.938633, -0.921934}, [](auto& m, Inputs x) { return listed(m(x[0], x[1])); });
  check(LSTM(3, 4), {{5, 2, 3}}, {0.137533, 5.079822, -0.349434}, [](auto& m, Inputs x) { return listed(m(x[0])); });
  check(LSTM(LSTMOptions(3, 4).proj_size(2).num_layers(2).bidirectional(true).batch_first(true)),
        {{3, 5, 3}, {4, 3, 2}, {4, 3, 4}}, {4.242000, -1.439967, 3.076914},
        [](auto& m, Inputs x) { return listed(m(x[0], std::tuple(x[1], x[2]))); });
  check(LSTM(LSTMOptions(3, 4).num_layers(2).bidirectional(true)), {{4, 5, 3}, {4, 4, 4}, {4, 4, 4}},
        {-2.833550, 0.000025, 0.299481}, [](auto& m, Inputs x) {
          const PackedSequence packed = pack_padded_sequence(x[0], tensor({2, 4, 1, 2}), true, false);
          const auto [y, state] = m->forward_with_packed_input(packed, std::tuple(x[1], x[2]));
          const auto [padded, lengths] = pad_packed_sequence(y, true, 1.5, 6);
          return Tensors{padded, lengths, y.data(), y.batch_sizes(), y.sorted_indices(), y.unsorted_indices(),
                         std::get<0>(state), std::get<1>(state)};
        });
  check(GRU(3, 4), {{3, 3}, {1, 3}}, {1.743520, 3.893078, -0.706453}, [](auto& m, Inputs x) {
    const auto [y, state] = m->forward_with_packed_input(pack_sequence(x));
    const auto [padded, lengths] = pad_packed_sequence(y, true);
    return Tensors{padded, lengths, state};
  });
  check(RNNCell(RNNCellOptions(3, 4).nonlinearity(kReLU).bias(false)), {{2, 3}, {2, 4}}, {-0.463586, 0.569262, 2.983902},
        [](auto& m, Inputs x) { return m(x[0], x[1]); });
  check(GRUCell(3, 4), {{3}, {4}}, {-0.033635, 2.064561, -0.706453}, [](auto& m, Inputs x) { return m(x[0], x[1]); });
  check(LSTMCell(3, 4), {{2, 3}, {2, 3}}, {2.338728, 2.687973, -0.349434},
        [](auto& m, Inputs x) { return listed(m(x[1], m(x[0]))); });
}
// clang-format on

TEST_CASE("the functional forms pass on each of their options") {
  const Tensor x = spread({2, 4, 4}), w = spread({4}, 1, 2, 1), b = spread({4}, 1, 2, 2);
  CHECK_SAME(F::layer_norm(x, F::LayerNormFuncOptions({4}).weight(w).bias(b).eps(1)), layer_norm(x, {4}, w, b, 1));
  CHECK_SAME(F::rms_norm(x, F::RMSNormFuncOptions({4}).weight(w).eps(1)), rms_norm(x, {4}, w, 1));
  CHECK_SAME(F::group_norm(x, F::GroupNormFuncOptions(2).weight(w).bias(b).eps(1)), group_norm(x, 2, w, b, 1));
  const Tensor evaluated = batch_norm(x, w, b, b, w, false, 0, 1, false);
  CHECK_SAME(F::batch_norm(x, b, w, F::BatchNormFuncOptions().weight(w).bias(b).eps(1)), evaluated);
  const auto options = F::InstanceNormFuncOptions().running_mean(b).running_var(w).weight(w).bias(b);
  CHECK_SAME(F::instance_norm(x, F::InstanceNormFuncOptions(options).use_input_stats(false).eps(1)), evaluated);
  F::batch_norm(x, b, w, F::BatchNormFuncOptions().training(true).momentum(1));
  CHECK_SAME(b, x.mean({0, 2}), 1e-12);
}

TEST_CASE("dropout layers drop only while training, and by channel where they should") {
  manual_seed(0);
  const Tensor x = ones({8, 8, 4, 4});
  Dropout2d channels(DropoutOptions(0.75).inplace(true));
  const Tensor y = x.clone();
  CHECK(channels(y).is_same(y));
  CHECK_SAME(y.amax({2, 3}), y.amin({2, 3}));
  CHECK(y.max().item<double>() == 4);
  CHECK(y.min().item<double>() == 0);
  const Tensor sample = Dropout3d()(x);
  CHECK_SAME(sample.amax({1, 2, 3}), sample.amin({1, 2, 3}));
  CHECK(F::alpha_dropout(x).is_same(x));
  CHECK_FALSE(AlphaDropout()(x).equal(x));
  channels->eval();
  CHECK_SAME(channels(x), ones_like(x));

  LSTM lstm(LSTMOptions(4, 4).num_layers(2).dropout(1));
  CHECK_SAME(std::get<0>(lstm(x[0])), std::get<0>(lstm(-x[0])));
  MultiheadAttention attention(MultiheadAttentionOptions(4, 2).dropout(1));
  CHECK_SAME(std::get<1>(attention(x[0], x[0], x[0])), zeros({4, 8, 8}));
}

TEST_CASE("layers have LibTorch's parameter names, first values and text") {
  CHECK(BatchNorm2d(2)->state_dict().keys() ==
        Names{"weight", "bias", "running_mean", "running_var", "num_batches_tracked"});
  CHECK(LSTM(LSTMOptions(2, 3).bias(false).proj_size(1).bidirectional(true))->named_parameters().keys() ==
        Names{"weight_ih_l0", "weight_hh_l0", "weight_hr_l0", "weight_ih_l0_reverse", "weight_hh_l0_reverse",
              "weight_hr_l0_reverse"});
  CHECK(MultiheadAttention(4, 2)->named_parameters().keys() ==
        Names{"in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"});
  CHECK(Transformer(TransformerOptions(2, 1, 1, 1))->named_parameters().contains("decoder.layers.0.norm3.bias"));

  CHECK_SAME(GroupNorm(1, 2)->weight, ones({2}));
  CHECK_SAME(Embedding(EmbeddingOptions(3, 2).padding_idx(1))->weight[1], zeros({2}));
  const double largest = GRU(16, 16)->all_weights()[0].abs().max().item<double>();
  CHECK((largest > 0.24 && largest <= 0.25));

  CHECK(text_of(*BatchNorm1d(BatchNormOptions(3).momentum(nullopt))) ==
        "torch::nn::BatchNorm1d(3, eps=1e-05, momentum=None, affine=true, track_running_stats=true)");
  CHECK(text_of(*LayerNorm(LayerNormOptions({3, 4}))) ==
        "torch::nn::LayerNorm([3, 4], eps=1e-05, elementwise_affine=true)");
  CHECK(text_of(*Dropout()) == "torch::nn::Dropout(p=0.5, inplace=false)");
  CHECK(text_of(*EmbeddingBag(EmbeddingBagOptions(5, 3).mode(kMax).padding_idx(1).max_norm(0.5))) ==
        "torch::nn::EmbeddingBag(num_embeddings=5, embedding_dim=3, max_norm=0.5, mode=kMax, padding_idx=1)");
  CHECK(text_of(*GRU(3, 4)) ==
        "torch::nn::GRU(input_size=3, hidden_size=4, num_layers=1, bias=true, "
        "batch_first=false, dropout=0, bidirectional=false)");
  CHECK(text_of(*RNNCell(RNNCellOptions(3, 4).nonlinearity(kReLU).bias(false))) ==
        "torch::nn::RNNCell(3, 4, bias=false, nonlinearity=kReLU)");
}

TEST_CASE("a pretrained embedding uses the given tensor, and its clone has another") {
  const Tensor table = ones({3, 2});
  const Embedding original = Embedding::from_pretrained(table);
  const Tensor cloned = original->clone()->parameters()[0];
  CHECK(original->weight.is_same(table));
  CHECK_FALSE(table.requires_grad());
  CHECK_FALSE(cloned.requires_grad());
  CHECK_FALSE(cloned.is_alias_of(table));
}

TEST_CASE("an encoder's layers start as copies of one, and each runs its hooks") {
  const auto layer = TransformerEncoderLayerOptions(4, 2).dim_feedforward(4);
  TransformerEncoder encoder(TransformerEncoderOptions(layer, 2).norm(AnyModule(LayerNorm(LayerNormOptions({4})))));
  const auto weight = [&](size_t i) { return encoder->layers[i]->parameters()[0]; };
  CHECK_SAME(weight(0), weight(1));
  encoder->reset_parameters();
  CHECK_FALSE(weight(0).equal(weight(1)));

  size_t calls = 0;
  for (const auto& module : encoder->modules()) module->register_forward_pre_hook([&](Module&, Inputs) { ++calls; });
  encoder->forward(ones({3, 2, 4}));
  // The list has no forward, and attention uses its output projection's parameters directly.
  CHECK(calls == encoder->modules().size() - 3);
}

TEST_CASE("layers refuse options and inputs that do not fit") {
  const Tensor x = ones({2, 3, 4}), ids = tensor({0, 1, 2});
  CHECK_ERROR(BatchNorm2d(3)(x), "BatchNorm2d: expected 4 dimensions, but the input has shape [2, 3, 4]");
  CHECK_ERROR(BatchNorm1d(3)(ones({1, 3})), "more than 1 value per channel");
  CHECK_ERROR(InstanceNorm3d(3)(x), "InstanceNorm3d: expected 4 or 5 dimensions");
  CHECK_ERROR(LocalResponseNorm(0)(x), "the size must be positive");
  CHECK_ERROR(Dropout(1.5), "Dropout: the probability");
  CHECK_ERROR(Embedding(EmbeddingOptions(3, 2).sparse(true)), "sparse");
  CHECK_ERROR(Embedding(EmbeddingOptions(3, 2).padding_idx(-4)), "padding_idx -4");
  CHECK_ERROR(EmbeddingBag(3, 2)(ids), "a vector with offsets");
  CHECK_ERROR(EmbeddingBag(3, 2)(ids, tensor({0, 4})), "within the 3 indices");
  CHECK_ERROR(EmbeddingBag(3, 2)(ids, tensor({0, 1}), ones({3})), "per_sample_weights need kSum");
  CHECK_ERROR(MultiheadAttention(4, 3), "cannot divide an embed_dim of 4 into 3 heads");
  CHECK_ERROR(MultiheadAttention(4, 2)(x, x, x[0]), "got [2, 3, 4], [2, 3, 4] and [3, 4]");
  CHECK_ERROR(MultiheadAttention(4, 2)(x, x, x, ones({3, 2})), "key_padding_mask must be bool");
  CHECK_ERROR(MultiheadAttention(4, 2)(x, x, x, Tensor(), true, ones({3, 3})), "attn_mask must have shape [2, 2]");
  CHECK_ERROR(LSTM(LSTMOptions(4, 2).proj_size(2)), "proj_size");
  CHECK_ERROR(LSTM(5, 2)(x), "input of shape [2, 3, 4]");
  CHECK_ERROR(GRU(4, 2)(x[0]), "GRU: the input must be [steps, batch, features]");
  CHECK_ERROR(GRU(4, 2)(x, ones({1, 2, 2})), "the state's shape must be [1, 3]");
  CHECK_ERROR(pack_padded_sequence(x, tensor({1, 2, 1})), "enforce_sorted");
  CHECK_ERROR(pack_padded_sequence(x, tensor({3, 2, 1})), "needs 3 lengths from 1 to 2");
  CHECK_ERROR(pad_packed_sequence(PackedSequence(x[0], tensor({1, 2}))), "never grow");
}

TEST_CASE("A bool attn_mask hides the sources where it is true") {
  MultiheadAttention attention(4, 2);
  const Tensor x = randn({3, 2, 4}), later = ones({3, 3}).triu(1).to(kBool);
  const auto [result, weights] =
      attention(x, x, x, Tensor(), true, GENERATE(true, false) ? later : later.expand({4, 3, 3}));
  CHECK(weights.triu(1).count_nonzero().item<int64_t>() == 0);
  CHECK(result.equal(
      std::get<0>(attention(x, x, x, Tensor(), true, TransformerImpl::generate_square_subsequent_mask(3)))));
}

TEST_CASE("A recurrent layer runs its hooks on the data of a packed sequence") {
  LSTM lstm(2, 3);
  const auto packed = utils::rnn::pack_sequence({randn({3, 2}), randn({1, 2})});
  const Tensor plain = std::get<0>(lstm->forward_with_packed_input(packed)).data();
  std::vector<size_t> counts;
  lstm->register_forward_hook([&](Module&, const variable_list& inputs, const variable_list& outputs) {
    counts = {inputs.size(), outputs.size()};
    CHECK(inputs[0].is_same(packed.data()));
    return variable_list{outputs[0] * 2, outputs[1], outputs[2]};
  });
  CHECK(std::get<0>(lstm->forward_with_packed_input(packed)).data().equal(plain * 2));
  CHECK(counts == std::vector<size_t>{1, 3});
}

}  // namespace
}  // namespace astern::test
