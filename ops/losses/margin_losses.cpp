// Losses that ask for one score or distance to beat another by a margin.
#include "astern/engine/ops/activations.h"
#include "astern/engine/ops/distances.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/losses/loss_terms.h"

namespace astern {

using namespace ops;

namespace {

// Broadcasting a vector against a column would compare every sample with every other.
void check_same_dims(std::string_view op, const Tensor& a, const Tensor& b, const Tensor& c) {
  common_sizes(op, {&a, &b, &c});
  if (a.dim() != b.dim() || a.dim() != c.dim()) {
    fail("{}: the three tensors must have as many dimensions as each other, but are {}, {} and {}", op, a.sizes(),
         b.sizes(), c.sizes());
  }
}

// For `multi_margin_loss`, whose `labels` have the shape of `scores` but for a last size of 1.

Tensor is_label(const Tensor& scores, const Tensor& labels) {
  return positions_along(scores.sizes(), scores.dim() - 1, scores.device()) == labels;
}

// How far each other class's score is from being `margin` below the label's.
Tensor violations(const Tensor& scores, const Tensor& labels, const Tensor& margin) {
  const Tensor excess = margin - scores.gather(-1, labels) + scores;
  return where((excess > 0) & ~is_label(scores, labels), excess, 0);
}

Tensor weights_of(const Tensor& labels, const Tensor& weights) {
  return weights.defined() ? weights.index_select(0, labels.flatten()).view_as(labels) : number(1);
}

}  // namespace

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin, int64_t reduction) {
  if (const Caster cast{"hinge_embedding_loss", input})
    return hinge_embedding_loss(cast(input), cast(target), margin, reduction);
  constexpr std::string_view op = "hinge_embedding_loss";
  common_sizes(op, {&input, &target});
  const Tensor apart = where(target != 1, (margin - input).clamp_min(0), 0);
  return combine_terms(op, apart + where(target != -1, input, 0), reduction);
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                           int64_t reduction) {
  if (const Caster cast{"margin_ranking_loss", input1})
    return margin_ranking_loss(cast(input1), cast(input2), cast(target), margin, reduction);
  constexpr std::string_view op = "margin_ranking_loss";
  check_same_dims(op, input1, input2, target);
  return combine_terms(op, (-target * (input1 - input2) + margin).clamp_min(0), reduction);
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                             int64_t reduction) {
  if (const Caster cast{"cosine_embedding_loss", input1})
    return cosine_embedding_loss(cast(input1), cast(input2), cast(target), margin, reduction);
  constexpr std::string_view op = "cosine_embedding_loss";
  constexpr double kLeastSquare = 1e-12;
  common_sizes(op, {&input1, &input2});
  const int64_t dim = std::ssize(array_of(target, op).sizes());
  if (dim > 1 || input1.dim() != dim + 1 || input2.dim() != dim + 1) {
    fail("{}: expected inputs [batch, size] with a target [batch], or [size] with [], but got {} and {} with {}", op,
         input1.sizes(), input2.sizes(), target.sizes());
  }
  const auto square = [&](const Tensor& x) { return (x * x).sum(dim) + kLeastSquare; };
  const Tensor cosine = (input1 * input2).sum(dim) / sqrt(square(input1) * square(input2));
  common_sizes(op, {&cosine, &target});
  const Tensor alike = where(target == 1, 1 - cosine, 0);
  return combine_terms(op, alike + where(target == -1, (cosine - margin).clamp_min(0), 0), reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
                           double p, double eps, bool swap, int64_t reduction) {
  if (const Caster cast{"triplet_margin_loss", anchor})
    return triplet_margin_loss(cast(anchor), cast(positive), cast(negative), margin, p, eps, swap, reduction);
  constexpr std::string_view op = "triplet_margin_loss";
  check_same_dims(op, anchor, positive, negative);
  const Tensor near = pairwise_distance(anchor, positive, p, eps);
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return combine_terms(op, (margin + near - far).clamp_min(0), reduction);
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  if (const Caster cast{"soft_margin_loss", input}) return soft_margin_loss(cast(input), cast(target), reduction);
  constexpr std::string_view op = "soft_margin_loss";
  constexpr auto term = [](const Tensor& x, const Tensor& sign) { return -log_sigmoid(x * sign); };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, const Tensor& sign, const Tensor& share) {
    return -sign * sigmoid(-x * sign) * (grad * share);
  };
  check_floating(op, input);
  if (common_sizes(op, {&input, &target}) != input.sizes()) {
    fail("{}: the target of shape {} does not broadcast to the input's shape {}", op, target.sizes(), input.sizes());
  }
  check_is_constant(op, "target", target);
  return differentiable("SoftMarginLossBackward0", loss_value(op, input.dtype(), reduction, term, input, target),
                        fused_wrt(input, formula, input, target, share_of_term(reduction, input.numel())));
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const Scalar& p, const Scalar& margin,
                         const optional<Tensor>& weight, int64_t reduction) {
  if (const Caster cast{"multi_margin_loss", input})
    return multi_margin_loss(cast(input), cast(target), p, margin, cast(weight), reduction);
  constexpr std::string_view op = "multi_margin_loss";
  constexpr auto value = [](const Tensor& scores, const Tensor& labels, const Tensor& weights, const Tensor& margin,
                            bool squares, IntArrayRef batch, int64_t reduction) {
    const Tensor excess = violations(scores, labels, margin);
    const Tensor terms = (squares ? excess * excess : excess) * weights_of(labels, weights);
    return combine_terms("", terms.mean(-1).view(batch), reduction);
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& scores, const Tensor& labels, const Tensor& weights,
                              const Tensor& margin, bool squares, const Tensor& share) {
    const Tensor excess = violations(scores, labels, margin);
    const Tensor slopes = squares ? 2 * excess : (excess > 0).to(excess.dtype());
    return where(is_label(scores, labels), -slopes.sum(-1, true), slopes) * weights_of(labels, weights) *
           (grad.dim() == 1 && scores.dim() == 2 ? grad.unsqueeze(1) : grad.squeeze()) * share / scores.size(-1);
  };
  check_reduction(op, reduction);
  check_floating(op, input);
  if (p.toDouble() != 1 && p.toDouble() != 2) fail("{}: p must be 1 or 2, but is {}", op, p);
  if (input.dim() < 1 || input.dim() > 2 || input.size(-1) == 0) {
    fail("{}: the input must be [classes] or [batch, classes], with some classes, but is {}", op, input.sizes());
  }
  const int64_t classes = input.size(-1), samples = input.numel() / classes;
  if (array_of(target, op).dtype() != kInt64 || target.dim() > 1 || target.numel() != samples) {
    fail("{}: an input of shape {} needs {} int64 labels, but got {} of shape {}", op, input.sizes(), samples,
         target.dtype(), target.sizes());
  }
  const Tensor weights = class_weights(op, weight, input, classes);
  check_is_constant(op, "class weights", weights);

  const Tensor labels = input.dim() == 2 ? target.reshape({samples, 1}) : target.reshape(1);
  const bool squares = p.toDouble() == 2;
  Array loss;
  explain_bad_index({op, input.sizes(), input.dim() - 1}, [&] {
    loss = fused_value(value, input, labels, weights, margin, squares, target.sizes(), reduction);
  });
  return differentiable("MultiMarginLossBackward0", std::move(loss),
                        wrt<"p_is_2">(input, fused_formula(formula), input, labels, weights, margin, squares,
                                      share_of_term(reduction, samples)));
}

}  // namespace astern
