#include "astern/nn/modules/loss.h"

#include <ostream>

#include "core/check.h"
#include "nn/modules/forward_by.h"

namespace astern::nn {

namespace F = functional;

BCEWithLogitsLossImpl::BCEWithLogitsLossImpl(const BCEWithLogitsLossOptions& options)
    : WeightedLoss(options), pos_weight(register_buffer("pos_weight", options.pos_weight())) {}

void BCEWithLogitsLossImpl::reset() {
  WeightedLoss::reset();
  register_weight("pos_weight", pos_weight, options.pos_weight());
}

Tensor L1LossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::l1_loss, *this, input, target);
}

Tensor CTCLossImpl::forward(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                            const Tensor& target_lengths) {
  return forward_by(F::ctc_loss, *this, log_probs, targets, input_lengths, target_lengths);
}

Tensor MSELossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::mse_loss, *this, input, target);
}

Tensor HuberLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::huber_loss, *this, input, target);
}

Tensor PoissonNLLLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::poisson_nll_loss, *this, input, target);
}

Tensor KLDivLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::kl_div, *this, input, target);
}

Tensor SoftMarginLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::soft_margin_loss, *this, input, target);
}

Tensor HingeEmbeddingLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::hinge_embedding_loss, *this, input, target);
}

Tensor BCELossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::binary_cross_entropy, *this, input, target);
}

Tensor BCEWithLogitsLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::binary_cross_entropy_with_logits, *this, input, target);
}

Tensor MultiLabelSoftMarginLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::multilabel_soft_margin_loss, *this, input, target);
}

Tensor MultiMarginLossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by(F::multi_margin_loss, *this, input, target);
}

Tensor MarginRankingLossImpl::forward(const Tensor& input1, const Tensor& input2, const Tensor& target) {
  return forward_by(F::margin_ranking_loss, *this, input1, input2, target);
}

Tensor CosineEmbeddingLossImpl::forward(const Tensor& input1, const Tensor& input2, const Tensor& target) {
  return forward_by(F::cosine_embedding_loss, *this, input1, input2, target);
}

Tensor TripletMarginLossImpl::forward(const Tensor& anchor, const Tensor& positive, const Tensor& negative) {
  return forward_by(F::triplet_margin_loss, *this, anchor, positive, negative);
}

Tensor TripletMarginWithDistanceLossImpl::forward(const Tensor& anchor, const Tensor& positive,
                                                  const Tensor& negative) {
  return forward_by(F::triplet_margin_with_distance_loss, *this, anchor, positive, negative);
}

Tensor SmoothL1LossImpl::forward(const Tensor& input, const Tensor& target) {
  return forward_by([&](const Tensor& x, const Tensor& y) { return F::smooth_l1_loss(x, y, options); }, *this, input,
                    target);
}

// As in LibTorch, these two read the member `weight`, which may have been assigned to since.

Tensor NLLLossImpl::forward(const Tensor& input, const Tensor& target) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, target);
  return F::nll_loss(input, target, NLLLossOptions(options).weight(weight));
}

Tensor CrossEntropyLossImpl::forward(const Tensor& input, const Tensor& target) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, target);
  return F::cross_entropy(input, target, CrossEntropyLossOptions(options).weight(weight));
}

void L1LossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::L1Loss()"; }
void CTCLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::CTCLoss()"; }
void MSELossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::MSELoss()"; }
void SmoothL1LossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::SmoothL1Loss"; }
void HuberLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::HuberLoss"; }
void PoissonNLLLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::PoissonNLLLoss()"; }
void KLDivLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::KLDivLoss()"; }
void SoftMarginLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::SoftMarginLoss()"; }
void NLLLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::NLLLoss()"; }
void CrossEntropyLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::CrossEntropyLoss()"; }
void BCELossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::BCELoss()"; }
void BCEWithLogitsLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::BCEWithLogitsLoss()"; }
void MarginRankingLossImpl::pretty_print(std::ostream& out) const { out << "torch::nn::MarginRankingLoss()"; }
void MultiLabelSoftMarginLossImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::MultiLabelSoftMarginLoss()";
}

void HingeEmbeddingLossImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::HingeEmbeddingLoss(margin={:g})", options.margin());
}

void CosineEmbeddingLossImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::CosineEmbeddingLoss(margin={:g})", options.margin());
}

void TripletMarginLossImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::TripletMarginLoss(margin={:g}, p={:g}, eps={:g}, swap={})", options.margin(),
                     options.p(), options.eps(), options.swap());
}

void TripletMarginWithDistanceLossImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::TripletMarginWithDistanceLoss(margin={:g}, swap={})", options.margin(),
                     options.swap());
}

void MultiMarginLossImpl::pretty_print(std::ostream& out) const {
  out << "torch::nn::MultiMarginLoss(p=" << options.p() << ", margin=" << options.margin()
      << ", weight=" << options.weight() << ", reduction=" << enumtype::get_enum_name(options.reduction()) << ')';
}

}  // namespace astern::nn
