#include "bench/ops/ops.h"

namespace single_ops {

using std::get;

// clang-format off
namespace {

Tensor resized(const Tensor& images, const F::InterpolateFuncOptions::mode_t& mode, double factor) {
  auto options = F::InterpolateFuncOptions().mode(mode);
  options.size(Sizes(images.dim() - 2, static_cast<int64_t>(static_cast<double>(images.size(2)) * factor)));
  if (!std::holds_alternative<torch::enumtype::kNearest>(mode)) options.align_corners(false);
  return F::interpolate(images, options);
}

// A recurrent cell's state, and its weight, where `weight` is the input's for that many gates.
Tensor state(const Tensor& x, const Tensor& weight, int64_t gates) { return x.slice(1, 0, weight.size(0) / gates); }
Tensor recurrent(const Tensor& weight, int64_t gates) { return state(weight, weight, gates); }

}  // namespace

Ops layer_ops() {
  return {
      OP(torch::linear(x, weight)),
      OP(torch::conv2d(images, filters, gain, 1, 1)),
      OP(torch::conv2d(images, filters, gain, 2)),
      OP(torch::conv2d(images, filters.slice(1, 0, 1), {}, 1, Sizes{1}, 1, images.size(1))),
      OP(torch::conv1d(images.flatten(2), filters.select(2, 0))),
      OP(torch::conv3d(images.unsqueeze(2), filters.unsqueeze(2))),
      OP(torch::conv_transpose1d(images.flatten(2), filters.select(2, 0))),
      OP(torch::conv_transpose2d(images, filters)),
      OP(torch::max_pool2d(images, 2)),
      OP(torch::max_pool2d(images, 3, 2, 1)),
      OP(torch::max_pool1d(images.flatten(2), 3)),
      OP(torch::max_pool3d(images.contiguous(), 2)),
      OP(torch::avg_pool2d(images, 2)),
      OP(torch::avg_pool2d(images, 3, 1, 1)),
      OP(torch::avg_pool1d(images.flatten(2), 3)),
      OP(torch::avg_pool3d(images.contiguous(), 2)),
      OP(F::lp_pool2d(images, F::LPPool2dFuncOptions(2, 2))),
      OP(torch::max_unpool2d(images, torch::arange(images[0][0].numel()).mul(4).view_as(images[0][0]).expand_as(images), {2 * images.size(2), 2 * images.size(3)})),
      OP(torch::adaptive_avg_pool2d(images, {1, 1})),
      OP(torch::adaptive_avg_pool2d(images, {5, 5})),
      OP(get<0>(torch::adaptive_max_pool2d(images, {5, 5}))),
      OP(torch::constant_pad_nd(images, {1, 1, 1, 1})),
      OP(torch::reflection_pad2d(images, {1, 1, 1, 1})),
      OP(torch::replication_pad2d(images, {1, 1, 1, 1})),
      OP(F::pad(images, F::PadFuncOptions({1, 1, 1, 1}).mode(torch::kCircular))),
      OP(resized(images, torch::kNearest, 2)),
      OP(resized(images, torch::kNearest, 0.7)),
      OP(resized(images, torch::kBilinear, 1.5)),
      OP(resized(images, torch::kBicubic, 0.7)),
      OP(torch::_upsample_bilinear2d_aa(images, {images.size(2) / 3, images.size(3) / 3}, false)),
      OP(torch::upsample_trilinear3d(images.unsqueeze(1), {9, images.size(2), images.size(3) + 9}, false)),
      OP(resized(images.flatten(2), torch::kLinear, 1.5)),
      OP(torch::pixel_shuffle(images, 2)),
      OP(torch::pixel_unshuffle(images, 2)),
      OP(F::unfold(images, F::UnfoldFuncOptions(3).stride(2))),
      OP(F::fold(images.flatten(2), F::FoldFuncOptions(images.size(2) + 1, 2))),
      OP(torch::layer_norm(x, {columns}, row, row)),
      OP(torch::rms_norm(x, {columns}, row)),
      OP(torch::group_norm(images, 2, gain, gain)),
      OP(torch::batch_norm(images, gain, gain, {}, {}, true, 0.1, 1e-5, false)),
      OP(torch::batch_norm(x, row, row, {}, {}, true, 0.1, 1e-5, false)),
      OP(torch::instance_norm(images, gain, gain, {}, {}, true, 0.1, 1e-5, false)),
      OP(F::normalize(x)),
      OP(F::local_response_norm(images, F::LocalResponseNormFuncOptions(3))),
      OP(F::embedding_bag(picks.view({-1, 2}), x)),
      OP(torch::scaled_dot_product_attention(images, images, images, {}, 0, true)),
      OP(torch::mse_loss(x, y)),
      OP(torch::l1_loss(x, y)),
      OP(torch::smooth_l1_loss(x, y)),
      OP(torch::huber_loss(x, y)),
      OP(torch::binary_cross_entropy(p, q.detach())),
      OP(torch::binary_cross_entropy_with_logits(x, q.detach())),
      OP(torch::kl_div(x, p)),
      OP(F::cross_entropy(x, label)),
      OP(F::cross_entropy(x, p.detach())),
      OP(F::cross_entropy(x, label, F::CrossEntropyFuncOptions().label_smoothing(0.1))),
      OP(F::nll_loss(x, label)),
      OP(F::cross_entropy(images, images.detach().select(1, 0).abs().to(torch::kInt64))),
      OP(F::poisson_nll_loss(x, p)),
      OP(torch::soft_margin_loss(x, sign)),
      OP(torch::hinge_embedding_loss(x, sign)),
      OP(torch::margin_ranking_loss(x, y, sign)),
      OP(torch::multi_margin_loss(x, label)),
      OP(torch::cosine_embedding_loss(x, y, sign.select(1, 0))),
      OP(torch::triplet_margin_loss(x, y, z)),
      OP(torch::cosine_similarity(x, y)),
      OP(torch::pairwise_distance(x, y)),
      OP(get<0>(torch::lstm_cell(x, {state(x, weight, 4), state(y, weight, 4)}, weight, recurrent(weight, 4)))),
      OP(torch::gru_cell(x, state(x, weight, 4), weight.slice(0, 0, weight.size(0) / 4 * 3), recurrent(weight, 4).slice(0, 0, weight.size(0) / 4 * 3))),
      OP(torch::rnn_relu_cell(x, state(x, weight, 1), weight, recurrent(weight, 1))),
  };
}

Ops random_ops() {
  return {
      OP(torch::rand_like(x)),
      OP(torch::randn_like(x)),
      OP(torch::randint_like(x, 10)),
      OP(torch::randperm(x.numel())),
      OP(p.detach().bernoulli()),
      OP(torch::empty_like(x).bernoulli_(0.3)),
      OP(torch::empty_like(x).uniform_(-1, 1)),
      OP(torch::empty_like(x).normal_(1, 2)),
      OP(torch::empty_like(x).exponential_()),
      OP(torch::empty_like(x).random_(10)),
      OP(at::normal(x.detach(), p.detach())),
      OP(p.detach().multinomial(1)),
      OP(p.detach().multinomial(3, true)),
      OP(torch::dropout(x, 0.1, true)),
      OP(torch::alpha_dropout(x, 0.1, true)),
      OP(torch::feature_dropout(images, 0.1, true)),
      OP(torch::feature_alpha_dropout(images, 0.1, true)),
  };
}
// clang-format on

}  // namespace single_ops
