#include "astern/nn/modules/loss_functions.h"

#include "astern/engine/ops/activations.h"
#include "astern/engine/ops/distances.h"
#include "core/log.h"
#include "ops/losses/loss_terms.h"

namespace astern::nn::functional {
namespace {

// `kBatchMean` maps to a sum, which the caller then divides by the batch size.
template <class Options>
int64_t reduction_of(const Options& options) {
  if (std::holds_alternative<enumtype::kNone>(options.reduction())) return Reduction::None;
  return std::holds_alternative<enumtype::kMean>(options.reduction()) ? Reduction::Mean : Reduction::Sum;
}

void warn_of_broadcast(std::string_view op, const Tensor& input, const Tensor& target) {
  const Dims sizes = ops::common_sizes(op, {&input, &target});
  if (input.sizes() == target.sizes()) return;
  logging::warn_of_use(
      fmt::format("{}: the input is {} and the target {}, so they broadcast to {}. Give them one shape", op,
                  input.sizes(), target.sizes(), sizes));
}

// The ops take some other shapes too. LibTorch's functions and modules do not.
void check_same_shape(std::string_view op, const Tensor& input, const Tensor& target) {
  if (engine::array_of(input, op).sizes() != engine::array_of(target, op).sizes()) {
    fail("{}: the target must have the input's shape {}, but has {}", op, input.sizes(), target.sizes());
  }
}

}  // namespace

Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossOptions& options) {
  return astern::l1_loss(input, target, reduction_of(options));
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossOptions& options) {
  return astern::ctc_loss(log_probs, targets, input_lengths, target_lengths, options.blank(), reduction_of(options),
                          options.zero_infinity());
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossOptions& options) {
  warn_of_broadcast("mse_loss", input, target);
  return astern::mse_loss(input, target, reduction_of(options));
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  warn_of_broadcast("huber_loss", input, target);
  return astern::huber_loss(input, target, reduction_of(options), options.delta());
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options) {
  warn_of_broadcast("smooth_l1_loss", input, target);
  return astern::smooth_l1_loss(input, target, reduction_of(options), options.beta().value_or(1));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options, double beta) {
  if (options.beta()) fail("smooth_l1_loss: beta is given twice, as {} and as {}", *options.beta(), beta);
  return smooth_l1_loss(input, target, SmoothL1LossOptions(options).beta(beta));
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, const PoissonNLLLossOptions& options) {
  return astern::poisson_nll_loss(input, target, options.log_input(), options.full(), options.eps(),
                                  reduction_of(options));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options) {
  return astern::nll_loss(input, target, options.weight(), reduction_of(options), options.ignore_index());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyLossOptions& options) {
  return cross_entropy_loss(input, target, options.weight(), reduction_of(options), options.ignore_index(),
                            options.label_smoothing());
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BCELossOptions& options) {
  check_same_shape("binary_cross_entropy", input, target);
  return astern::binary_cross_entropy(input, target, options.weight(), reduction_of(options));
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BCEWithLogitsLossOptions& options) {
  check_same_shape("binary_cross_entropy_with_logits", input, target);
  return astern::binary_cross_entropy_with_logits(input, target, options.weight(), options.pos_weight(),
                                                  reduction_of(options));
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivLossOptions& options) {
  const Tensor loss = astern::kl_div(input, target, reduction_of(options), options.log_target());
  const bool is_per_sample = std::holds_alternative<enumtype::kBatchMean>(options.reduction()) && input.dim() > 0;
  return is_per_sample ? loss / input.size(0) : loss;
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, const HingeEmbeddingLossOptions& options) {
  return astern::hinge_embedding_loss(input, target, options.margin(), reduction_of(options));
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           const MarginRankingLossOptions& options) {
  return astern::margin_ranking_loss(input1, input2, target, options.margin(), reduction_of(options));
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const CosineEmbeddingLossOptions& options) {
  return astern::cosine_embedding_loss(input1, input2, target, options.margin(), reduction_of(options));
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options) {
  return astern::triplet_margin_loss(anchor, positive, negative, options.margin(), options.p(), options.eps(),
                                     options.swap(), reduction_of(options));
}

Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginWithDistanceLossOptions& options) {
  const auto distance = options.distance_function().value_or(
      [](const Tensor& a, const Tensor& b) { return astern::pairwise_distance(a, b); });
  const Tensor near = distance(anchor, positive);
  Tensor far = distance(anchor, negative);
  if (options.swap()) far = minimum(far, distance(positive, negative));
  return ops::combine_terms("triplet_margin_with_distance_loss", (near - far + options.margin()).clamp_min(0),
                            reduction_of(options));
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, const SoftMarginLossOptions& options) {
  return astern::soft_margin_loss(input, target, reduction_of(options));
}

Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const MultiLabelSoftMarginLossOptions& options) {
  constexpr std::string_view op = "multilabel_soft_margin_loss";
  ops::common_sizes(op, {&input, &target});
  Tensor terms = -(target * log_sigmoid(input) + (1 - target) * log_sigmoid(-input));
  if (options.weight().defined()) terms = terms * options.weight();
  return ops::combine_terms(op, terms.sum(input.dim() - 1) / input.size(-1), reduction_of(options));
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const MultiMarginLossOptions& options) {
  return astern::multi_margin_loss(input, target, options.p(), options.margin(), options.weight(),
                                   reduction_of(options));
}

Tensor one_hot(const Tensor& tensor, int64_t num_classes) { return astern::one_hot(tensor, num_classes); }

}  // namespace astern::nn::functional
