#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "astern/astern.h"
#include "dispatch/recorder.h"
#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

using namespace nn;
namespace F = nn::functional;

constexpr auto kEach = Reduction::None;

// A float64 constant in `x`'s dtype, for what has no gradient.
Tensor like(In x, const TensorData& values) { return reals(values).to(x.device(), x.dtype()); }

TEST_CASE("Gates, distances and losses give the values of their formulas, and their derivatives", "[table]") {
  const Tensor a = spread({2, 3}), b = spread({2, 3}, -1.5, 2.5, 1), signs = tensor({1, -1, 1});
  const Tensor p = spread({2, 3}, 0.1, 0.9), q = spread({2, 3}, 0.2, 0.8, 1);
  // clang-format off
  check_ops({
      {"hardshrink", [](In x) { return hardshrink(x, 1); }, {reals({-2, 0.5, 1.5})}, gives({-2., 0., 1.5}), "HardshrinkBackward0"},
      {"softshrink", [](In x) { return softshrink(x, 1); }, {reals({-2, 0.5, 1.5})}, gives({-1., 0., 0.5}), "SoftshrinkBackward0"},
      {"prelu", [](In x, In w) { return prelu(x, w); }, {reals({{-1, -2}, {3, -4}}), reals({2, 3})},
       gives({{-2, -6}, {3, -12}}), "PreluKernelBackward0"},
      {"rrelu", [](In x) { return rrelu(x, 0.25, 0.75); }, {reals({-2, 3})}, gives({-1, 3}), "RreluWithNoiseBackward0",
       [](In x) { return rrelu_(x, 0.25, 0.75); }},
      {"glu", [](In x) { return glu(x, 0); }, {a}, [](In x) { return (x[0] * x[1].sigmoid()).unsqueeze(0); }, "GluBackward0"},
      {"bilinear", [](In x, In y, In w, In c) { return bilinear(x, y, w, c); },
       {reals({{1, 2}}), reals({{3}}), counting({2, 2, 1}), reals({1, -1})}, gives({{16, 32}}), "AddBackward0"},
      {"cosine_similarity", [](In x, In y) { return cosine_similarity(x, y); }, {reals({{3, 4}, {-1, 0}}), reals({2, 0})},
       gives({0.6, -1.}), "SumBackward1"},
      {"pairwise_distance", [](In x, In y) { return pairwise_distance(x, y, 2, 1); }, {reals({{3, 4}}), reals({1, 1})},
       gives(std::vector{5.}), "NormBackward1"},
      {"l1_loss", [](In x, In y) { return l1_loss(x, y); }, {reals({1, 5}), reals({2, 2})}, gives(2), "MeanBackward0"},
      {"smooth_l1_loss", [](In x, In y) { return smooth_l1_loss(x, y, kEach, 2); }, {reals({1, 5, -3}), reals(2)},
       gives({0.25, 2., 4.}), "SmoothL1LossBackward0"},
      {"smooth_l1_loss with no curve", [](In x, In y) { return smooth_l1_loss(x, y, Reduction::Sum, 0); },
       {reals({1, 5}), reals(2)}, gives(4)},
      {"huber_loss", [](In x, In y) { return huber_loss(x, y, Reduction::Mean, 2); }, {reals({1, 5}), reals({2, 2})},
       gives(2.25), "HuberLossBackward0"},
      {"poisson_nll_loss", [](In x, In y) { return poisson_nll_loss(x, y, false, true, 0.5, kEach); }, {p, q * 3},
       each([](double x, double y) {
         return x - y * std::log(x + 0.5) + (y > 1 ? y * std::log(y) - y + std::log(2 * M_PI * y) / 2 : 0);
       })},
      {"binary_cross_entropy", [](In x, In y) { return binary_cross_entropy(x, y, like(x, {1, 2, 3})); }, {p, q},
       [](In x, In y) { return -((y * x.log() + (1 - y) * (1 - x).log()) * like(x, {1, 2, 3})).mean(); },
       "BinaryCrossEntropyBackward0"},
      {"binary_cross_entropy_with_logits",
       [](In x, In y) { return binary_cross_entropy_with_logits(x, y, like(x, 2), like(x, {1, 2, 3}), kEach); }, {a, q},
       [](In x, In y) { return -2 * (like(x, {1, 2, 3}) * y * x.sigmoid().log() + (1 - y) * (-x).sigmoid().log()); },
       "BinaryCrossEntropyWithLogitsBackward0"},
      {"kl_div", [](In x, In y) { return kl_div(x, y, kEach); }, {a, q},
       each([](double x, double y) { return y * (std::log(y) - x); }), "SubBackward0"},
      {"hinge_embedding_loss", [](In x, In y) { return hinge_embedding_loss(x, y, 3, kEach); }, {a, signs},
       each([](double x, double y) { return y > 0 ? x : 3 - x; })},
      {"margin_ranking_loss", [](In x, In y, In z) { return margin_ranking_loss(x, y, z, 0.3, kEach); },
       {a, b, signs.unsqueeze(0)}, each([](double x, double y, double z) { return std::fmax(0, 0.3 - z * (x - y)); })},
      {"cosine_embedding_loss", [](In x, In y, In z) { return cosine_embedding_loss(x, y, z, 0.5, kEach); },
       {reals({{3, 4}, {4, 3}}), reals({{1, 0}}), tensor({1, -1})}, gives({0.4, 0.3})},
      {"triplet_margin_loss", [](In x, In y, In z) { return triplet_margin_loss(x, y, z, 2, 1, 0, true); },
       {reals({0, 0}), reals({2, 1}), reals({3, 3})}, gives(2)},
      {"soft_margin_loss", [](In x, In y) { return soft_margin_loss(x, y, kEach); }, {a, signs},
       each([](double x, double y) { return std::log1p(std::exp(-x * y)); }), "SoftMarginLossBackward0"},
      {"multi_margin_loss", [](In x, In y) { return multi_margin_loss(x, y, 2, 1, like(x, {3, 1, 6}), kEach); },
       {reals({{1, 2, -1}, {0.5, 2, 1}}), tensor({0, 2})}, gives({4., 8.5}), "MultiMarginLossBackward0"},
      {"multi_margin_loss of one sample", [](In x, In y) { return multi_margin_loss(x, y); },
       {reals({1, 3, -1}), tensor({0})}, gives(1)},
  });
  // clang-format on
}

TEST_CASE("Losses stay finite at the ends of their ranges") {
  const Tensor p = leaf({0, 1, 0, 1});
  const Tensor loss = binary_cross_entropy(p, reals({0, 1, 1, 0}), {}, kEach);
  CHECK_SAME(loss, reals({0, 0, 100, 100}), 1e-12);
  loss.sum().backward();
  CHECK_SAME(p.grad(), reals({0, 0, -1e12, 1e12}), 1e-8);
  CHECK_SAME(binary_cross_entropy_with_logits(reals({-1000, 1000}), reals({1, 0})), reals(1000));
  CHECK_SAME(soft_margin_loss(reals({-1000}), reals({1})), reals(1000));
  CHECK_SAME(kl_div(reals({-1}), reals({0})), reals(0), 1e-12);
  CHECK_SAME(cosine_similarity(reals({{0, 0}}), reals({{1, 1}})), reals({0}));
  CHECK(huber_loss(zeros({0}), zeros({0})).isnan().item<bool>());
}

TEST_CASE("Bad arguments of gates and losses are refused by name") {
  const Tensor x = full({2, 3}, 0.5), row = full({3}, 0.5);
  CHECK_ERROR(binary_cross_entropy(x + 1, x), "the input must be between 0 and 1, but one is 1.5");
  CHECK_ERROR(binary_cross_entropy(x, x * NAN), "the target must be between 0 and 1, but one is nan");
  CHECK_ERROR(binary_cross_entropy(row, x), "the input's shape [3], but has [2, 3]");
  CHECK_ERROR(binary_cross_entropy(x, x.to(kFloat64)), "the target is float64");
  CHECK_ERROR(binary_cross_entropy(row, row, x), "weight of shape [2, 3] does not broadcast");
  CHECK_ERROR(binary_cross_entropy_with_logits(x, x, {}, leaf(1)), "no gradient for the pos_weight");
  CHECK_ERROR(l1_loss(x, x, 3), "l1_loss: the reduction 3");
  CHECK_ERROR(smooth_l1_loss(x, x, kEach, -1), "beta must not be negative");
  CHECK_ERROR(F::smooth_l1_loss(x, x, SmoothL1LossOptions().beta(1), 2), "beta is given twice");
  CHECK_ERROR(huber_loss(x, x, kEach, 0), "delta must be positive");
  CHECK_ERROR(margin_ranking_loss(x, x, row), "are [2, 3], [2, 3] and [3]");
  CHECK_ERROR(cosine_embedding_loss(x, x, x), "but got [2, 3] and [2, 3] with [2, 3]");
  CHECK_ERROR(multi_margin_loss(x, tensor({0, 3})), "multi_margin_loss: in dimension 1 of shape [2, 3], index 3");
  CHECK_ERROR(multi_margin_loss(x, tensor({0, 1}), 3), "p must be 1 or 2");
  CHECK_ERROR(glu(x), "cannot halve dimension 1 of shape [2, 3]");
  CHECK_ERROR(prelu(x, ones({2})), "one for each of 3 channels, but got [2]");
  CHECK_ERROR(rrelu(x, 1, 0), "must not exceed");
  CHECK_ERROR(softshrink(x, -1), "must not be negative");
  CHECK_ERROR(bilinear(x, row, ones({1, 3, 3})), "but got [2, 3], [3] and [1, 3, 3]");
  CHECK_ERROR(Hardtanh(HardtanhOptions().min_val(1)), "min_val must be below max_val");
  CHECK_ERROR(Softmax2d()(x), "3 or 4 dimensions, but is [2, 3]");

  const Compiled log;
  F::mse_loss(row.unsqueeze(1), row);
  CHECK_CONTAINS(log.warnings, "mse_loss: the input is [3, 1] and the target [3], so they broadcast to [3, 3]");
}

struct Layer {
  template <class Holder>
  Layer(const Holder& holder, std::string text, Tensors inputs, Tensor expected)
      : module(holder), text(std::move(text)), inputs(std::move(inputs)), expected(std::move(expected)) {}

  AnyModule module;
  std::string text;
  Tensors inputs;
  Tensor expected;
};

TEST_CASE("Each layer passes on its options, and prints as in LibTorch") {
  const Tensor x = spread({2, 4}), y = spread({2, 4}, -2, 2, 1), z = spread({2, 4}, -2, 2, 2), p = x.sigmoid();
  const Tensor q = y.sigmoid(), w = counting({4}), labels = tensor({1, 3}), signs = tensor({1, -1});
  const auto gap = [](In a, In b) { return (a - b).abs().amax(1); };
  constexpr auto kTotal = Reduction::Sum;
  // clang-format off
  std::vector<Layer> layers{
      {Sigmoid(), "Sigmoid()", {x}, p},
      {LogSigmoid(), "LogSigmoid()", {x}, p.log()},
      {Tanh(), "Tanh()", {x}, x.tanh()},
      {Tanhshrink(), "Tanhshrink()", {x}, x - x.tanh()},
      {Softsign(), "Softsign()", {x}, x / (1 + x.abs())},
      {SiLU(), "SiLU()", {x}, x * p},
      {Mish(), "Mish()", {x}, mish(x)},
      {ReLU6(true), "ReLU6(inplace=true)", {x * 5}, (x * 5).clamp(0, 6)},
      {LeakyReLU(LeakyReLUOptions().negative_slope(0.2).inplace(true)), "LeakyReLU(negative_slope=0.2, inplace=true)", {x}, leaky_relu(x, 0.2)},
      {RReLU(RReLUOptions().lower(0.5).upper(1).inplace(true)), "RReLU(lower=0.5, upper=1, inplace=true)", {x}, leaky_relu(x, 0.75)},
      {PReLU(PReLUOptions().num_parameters(4).init(2)), "PReLU(num_parameters=4)", {x}, leaky_relu(x, 2)},
      {ELU(ELUOptions().alpha(2).inplace(true)), "ELU(alpha=2, inplace=true)", {x}, elu(x, 2)},
      {CELU(CELUOptions().alpha(2)), "CELU(alpha=2)", {x}, celu(x, 2)},
      {SELU(), "SELU()", {x}, selu(x)},
      {GELU(GELUOptions().approximate("tanh")), "GELU()", {x}, gelu(x, "tanh")},
      {GLU(0), "GLU(dim=0)", {x}, glu(x, 0)},
      {Softplus(SoftplusOptions().beta(2).threshold(1)), "Softplus(beta=2, threshold=1)", {x}, softplus(x, 2, 1)},
      {Hardtanh(HardtanhOptions().min_val(0)), "Hardtanh(min_val=0, max_val=1)", {x}, x.clamp(0, 1)},
      {Hardshrink(1.0), "Hardshrink(1)", {x}, hardshrink(x, 1)},
      {Softshrink(), "Softshrink(0.5)", {x}, softshrink(x)},
      {Threshold(0.5, 7), "Threshold(threshold=0.5, value=7)", {x}, where(x > 0.5, x, 7)},
      {Softmax(0), "Softmax(dim=0)", {x}, x.softmax(0)},
      {Softmin(1), "Softmin(dim=1)", {x}, (-x).softmax(1)},
      {LogSoftmax(1), "LogSoftmax(dim=1)", {x}, x.softmax(1).log()},
      {Softmax2d(), "Softmax2d()", {x.view({1, 2, 2, 2})}, x.softmax(0).view({1, 2, 2, 2})},
      {Flatten(), "Flatten(start_dim=1, end_dim=-1)", {x.view({2, 2, 2})}, x},
      {Unflatten(1, std::vector<int64_t>{2, 2}), "Unflatten(dim=1, unflattened_size={2, 2})", {x}, x.view({2, 2, 2})},
      {CosineSimilarity(CosineSimilarityOptions().dim(0).eps(9)), "CosineSimilarity(dim=0, eps=9)", {x, y}, (x * y).sum(0) / 81},
      {PairwiseDistance(PairwiseDistanceOptions().p(1).keepdim(true)), "PairwiseDistance(p=1, eps=1e-06, keepdim=true)", {x, y}, (x - y + 1e-6).abs().sum(1, true)},
      {L1Loss(kNone), "L1Loss()", {x, y}, (x - y).abs()},
      {MSELoss(kSum), "MSELoss()", {x, y}, (x - y).square().sum()},
      {SmoothL1Loss(SmoothL1LossOptions(kSum).beta(2)), "SmoothL1Loss", {x, y}, smooth_l1_loss(x, y, kTotal, 2)},
      {HuberLoss(HuberLossOptions(kSum).delta(2)), "HuberLoss", {x, y}, huber_loss(x, y, kTotal, 2)},
      {PoissonNLLLoss(), "PoissonNLLLoss()", {x, q}, (x.exp() - q * x).mean()},
      {KLDivLoss(KLDivLossOptions(kBatchMean).log_target(true)), "KLDivLoss()", {x, q.log()}, kl_div(x, q, kTotal) / 2},
      {NLLLoss(NLLLossOptions().weight(w).ignore_index(1).reduction(kSum)), "NLLLoss()", {x, labels}, -4 * x[1][3]},
      {CrossEntropyLoss(CrossEntropyLossOptions().weight(w.to(kFloat32)).label_smoothing(0.1)), "CrossEntropyLoss()", {x, labels}, cross_entropy_loss(x, labels, w, Reduction::Mean, -100, 0.1)},
      {BCELoss(BCELossOptions().weight(w)), "BCELoss()", {p, q}, binary_cross_entropy(p, q, w)},
      {BCEWithLogitsLoss(BCEWithLogitsLossOptions().weight(w).pos_weight(w + 1)), "BCEWithLogitsLoss()", {x, q}, binary_cross_entropy_with_logits(x, q, w, w + 1)},
      {MultiLabelSoftMarginLoss(MultiLabelSoftMarginLossOptions().weight(w)), "MultiLabelSoftMarginLoss()", {x, q}, binary_cross_entropy(p, q, w)},
      {SoftMarginLoss(kSum), "SoftMarginLoss()", {x, y.sign()}, soft_margin_loss(x, y.sign(), kTotal)},
      {HingeEmbeddingLoss(HingeEmbeddingLossOptions().margin(2)), "HingeEmbeddingLoss(margin=2)", {x, y.sign()}, hinge_embedding_loss(x, y.sign(), 2)},
      {MarginRankingLoss(MarginRankingLossOptions().margin(2)), "MarginRankingLoss()", {x, y, z.sign()}, margin_ranking_loss(x, y, z.sign(), 2)},
      {CosineEmbeddingLoss(CosineEmbeddingLossOptions().margin(-1)), "CosineEmbeddingLoss(margin=-1)", {x, y, signs}, cosine_embedding_loss(x, y, signs, -1)},
      {TripletMarginLoss(TripletMarginLossOptions().margin(9).p(3).swap(true)), "TripletMarginLoss(margin=9, p=3, eps=1e-06, swap=true)", {x, y, z}, triplet_margin_loss(x, y, z, 9, 3, 1e-6, true)},
      {TripletMarginWithDistanceLoss(TripletMarginWithDistanceLossOptions().distance_function(gap).margin(9)), "TripletMarginWithDistanceLoss(margin=9, swap=false)", {x, y, z}, (9 + gap(x, y) - gap(x, z)).mean()},
      {MultiMarginLoss(MultiMarginLossOptions().p(2)), "MultiMarginLoss(p=2, margin=1, weight=[ Tensor (undefined) ], reduction=kMean)", {x, labels}, multi_margin_loss(x, labels, 2)},
  };
  // clang-format on
  for (Layer& layer : layers) {
    CAPTURE(layer.text);
    AnyModule module = layer.module.clone();
    module.ptr()->to(kFloat64);
    module.ptr()->eval();
    std::ostringstream text;
    text << *module.ptr();
    CHECK(text.str() == "torch::nn::" + layer.text);

    const Tensors& in = layer.inputs;
    const Tensor first = in[0].clone();
    const Tensor result = in.size() == 1   ? module.forward(first)
                          : in.size() == 2 ? module.forward(first, in[1])
                                           : module.forward(first, in[1], in[2]);
    CHECK_SAME(result, layer.expected, 1e-12);
    CHECK(result.is_same(first) == (layer.text.find("inplace") != std::string::npos));
  }
}

TEST_CASE("Bilinear has LibTorch's parameters, and normalize gives unit vectors") {
  Bilinear layer(2, 3, 4);
  CHECK(layer->weight.sizes() == IntArrayRef{4, 2, 3});
  CHECK_SAME(layer(ones({2}), ones({3})), layer->weight.sum({1, 2}) + layer->bias, 1e-6);
  CHECK_SAME(F::normalize(reals({{3, 4}, {0, 0}})), reals({{0.6, 0.8}, {0., 0.}}), 1e-12);
  const Tensor out = reals({0, 0});
  F::normalize(reals({1, 3}), F::NormalizeFuncOptions().p(1).dim(0).out(out));
  CHECK_SAME(out, reals({0.25, 0.75}));
}

TEST_CASE("Random activations draw from their distributions") {
  manual_seed(1);
  const Tensor x = full({4000}, -1.0).requires_grad_(), y = RReLU()(x);
  y.sum().backward();
  CHECK_SAME(x.grad(), -y.detach());
  CHECK_SAME(stack({y.min(), y.max()}), tensor({-1. / 3, -1. / 8}), 0.001);

  const Tensor logits = reals({0.25, 0.75}).log().expand({4000, 2}).clone().requires_grad_();
  const Tensor choices = F::gumbel_softmax(logits, F::GumbelSoftmaxFuncOptions().hard(true));
  CHECK_SAME(choices, choices.round(), 1e-12);
  CHECK_SAME(choices.mean(0), reals({0.25, 0.75}), 0.02);
  CHECK(autograd::grad({choices.select(1, 0).sum()}, {logits})[0].select(1, 0).gt(0).all().item<bool>());
}

TEST_CASE("Initialisers give their patterns and deviations, unseen by autograd") {
  manual_seed(1);
  const auto weight = [](IntArrayRef sizes) { return full(sizes, 9, kFloat64).requires_grad_(); };
  CHECK_SAME(init::eye_(weight({2, 3})), reals({{1, 0, 0}, {0, 1, 0}}));
  CHECK_SAME(init::dirac_(weight({1, 2, 3})), reals({{{0, 1, 0}, {0, 0, 0}}}));
  CHECK_SAME(init::zeros_(weight({1})) + 2 * init::ones_(weight({1})), reals({2}));
  CHECK_SAME(init::sparse_(weight({10, 2}), 0.25).eq(0).sum(0), tensor({3, 3}));

  const std::vector<int64_t> sizes{50, 25, 8};
  CHECK_SAME(init::xavier_normal_(weight(sizes), 3).std() * std::sqrt(300), reals(3), 0.02);
  CHECK_SAME(init::xavier_uniform_(weight(sizes)).max() * 10, reals(1), 0.001);
  CHECK_SAME(init::kaiming_normal_(weight(sizes), 0, kFanOut, kReLU).std() * std::sqrt(200), reals(1), 0.02);
  CHECK_SAME(init::normal_(weight(sizes), 5, 0.1).mean(), reals(5), 0.001);

  const Tensor wide = init::orthogonal_(weight({3, 2, 4}), 2).flatten(1), tall = init::orthogonal_(weight({38, 37}));
  CHECK_SAME(wide.mm(wide.t()), 4 * eye(3, kFloat64), 1e-14);
  CHECK_SAME(tall.t().mm(tall), eye(37, kFloat64), 1e-14);

  CHECK(init::xavier_normal_(weight({0, 0})).numel() == 0);
  CHECK_ERROR(init::orthogonal_(weight({3})), "2 or more dimensions, but is float64 of shape [3]");
  CHECK_ERROR(init::eye_(weight({3})), "must be a matrix, but is [3]");
  CHECK_ERROR(init::sparse_(weight({1, 1}), 2), "from 0 to 1, but is 2");
}

TEST_CASE("Clipping scales gradients together, and only when they are too large") {
  const Tensor a = leaf({0}), b = leaf({0, 0}), unused = leaf({0});
  a.mutable_grad() = reals({3});
  b.mutable_grad() = reals({0, -4});
  CHECK(utils::clip_grad_norm_({a, b, unused}, 10) == 5);
  CHECK(utils::clip_grad_norm_({a, b}, 10, INFINITY) == 4);
  CHECK(utils::clip_grad_norm_(unused, 1) == 0);
  CHECK(utils::clip_grad_norm_({a, b}, 3.5, 1) == 7);
  CHECK_SAME(cat({a.grad(), b.grad()}), reals({1.5, 0., -2.}), 1e-6);
  utils::clip_grads_with_norm_({a, b}, 1, utils::get_total_norm({a.grad(), b.grad(), unused.grad()}));
  CHECK_SAME(cat({a.grad(), b.grad()}), reals({0.6, 0., -0.8}), 1e-6);
  utils::clip_grad_value_({a, b, unused}, 0.5);
  CHECK_SAME(cat({a.grad(), b.grad()}), reals({0.5, 0., -0.5}), 1e-12);

  a.grad().fill_(INFINITY);
  CHECK_ERROR(utils::clip_grad_norm_({a, b}, 1, 2, true), "is inf, which is non-finite");
  CHECK_SAME(b.grad(), reals({0., -0.5}), 1e-12);
  const dispatch::Recorder recorder;
  CHECK_ERROR(utils::clip_grad_norm_(b, 1), "use nn::utils::get_total_norm");
}

TEST_CASE("Parameters go to one vector and back") {
  const Tensors parameters{leaf({{1}, {2}}), leaf(3)};
  utils::vector_to_parameters(utils::parameters_to_vector(parameters) * 2, parameters);
  CHECK_ERROR(utils::vector_to_parameters(reals({0, 0}), parameters), "a vector of 3 elements, but got the shape [2]");
  CHECK_SAME(parameters[0], reals({{2}, {4}}));
  CHECK_SAME(parameters[1], reals(6));
  CHECK(parameters[0].is_leaf());
}

TEST_CASE("The op binary_cross_entropy overlooks dimensions of size 1, and its module does not") {
  const Tensor p = leaf({{0.2}, {0.7}, {0.9}}), y = reals({0, 1, 1});
  const Tensor loss = binary_cross_entropy(p, y);
  CHECK(std::abs(loss.item<double>() - 0.228393) < 1e-6);
  CHECK_VALUES(autograd::grad({loss}, {p})[0], {{1 / 2.4}, {-1 / 2.1}, {-1 / 2.7}});
  CHECK_SAME(binary_cross_entropy(p.view({3}), y.view({1, 3, 1})), loss);
  CHECK_SAME(binary_cross_entropy(p.t().expand({2, 3}), y), loss);
  CHECK(binary_cross_entropy(p, y, {}, Reduction::None).sizes() == p.sizes());
  CHECK_SAME(binary_cross_entropy_with_logits(logit(p.view({3})), y.expand({2, 3})), loss);

  // LibTorch would take this column for a row.
  CHECK_ERROR(binary_cross_entropy(p.expand({3, 3}), y.view({3, 1})), "the input's shape [3, 3], but has [3, 1]");
  CHECK_ERROR(binary_cross_entropy_with_logits(p, y), "the input's shape [3, 1]");
  CHECK_ERROR(BCELoss()(p, y), "the input's shape [3, 1], but has [3]");
  CHECK_ERROR(BCEWithLogitsLoss()(y, y.view({1, 3})), "the input's shape [3], but has [1, 3]");
}

}  // namespace
}  // namespace astern::test
