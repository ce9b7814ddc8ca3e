#include "astern/engine/ops/losses.h"

#include "engine/differentiable.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/losses/loss_terms.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

// `count` is what a mean divides by.
Tensor combined(const Tensor& losses, int64_t reduction, const Tensor& count) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Sum ? losses.sum() : losses.sum() / count;
}

int64_t class_dim(IntArrayRef sizes) { return sizes.size() == 1 ? 0 : 1; }

// The weights of the classes, checked against the input. They may be undefined.
Tensor checked_weights(std::string_view op, const Tensor& input, const optional<Tensor>& weight) {
  check_floating(op, input);
  if (input.dim() == 0) fail("{}: the input must be [classes] or [batch, classes, ...], but has no dimensions", op);
  return class_weights(op, weight, input, input.size(class_dim(input.sizes())));
}

// Multiplies each class's part of `x`, which broadcasts to `sizes`, by its weight.
Tensor weighted(const Tensor& x, const Tensor& weights, IntArrayRef sizes) {
  return weights.defined() ? x * weights.view(sizes_along(sizes, class_dim(sizes))) : x;
}

// The labels as int64, with the input's shape less its classes.
Tensor checked_labels(std::string_view op, const Tensor& input, const Tensor& target) {
  const Dtype dtype = array_of(target, op).dtype();
  if (dtype != kInt64 && dtype != kUInt8) {
    fail("{}: class labels must be int64, but are {}. Convert them with to(kInt64)", op, dtype);
  }
  Dims sizes = input.sizes();
  sizes.erase_at(class_dim(sizes));
  if (sizes.empty() && target.sizes() == 1) return target.squeeze().to(kInt64);
  if (target.sizes() != sizes) {
    fail("{}: an input of shape {} needs labels of shape {}, but got {}", op, input.sizes(), sizes, target.sizes());
  }
  return target.to(kInt64);
}

// The loss, and the total weight of the labels that count.
std::vector<Tensor> label_loss_value(const Tensor& input, const Tensor& labels, const Tensor& weights,
                                     int64_t reduction, int64_t ignore_index) {
  const int64_t dim = class_dim(input.sizes());
  const Tensor counts = labels != ignore_index;
  const Tensor classes = where(counts, labels, 0);
  Tensor losses = -input.gather(dim, classes.unsqueeze(dim)).squeeze(dim);
  Tensor shares = counts.to(input.dtype());
  if (weights.defined()) {
    const Tensor chosen = weights.index_select(0, classes.flatten()).view_as(classes);
    losses = losses * chosen;
    shares = where(counts, chosen, 0);
  }
  const Tensor total = shares.sum();
  return {combined(where(counts, losses, 0), reduction, total), total};
}

// The gradient compares the labels with class positions, rather than scattering, so that it fuses with what follows.
// `total` is the divisor of a mean, and is undefined for other reductions.
Tensor label_loss_gradient(const Tensor& grad, const Tensor& labels, const Tensor& weights, const Tensor& total,
                           IntArrayRef sizes, int64_t ignore_index) {
  const int64_t dim = class_dim(sizes);
  const Tensor classes = where(labels == ignore_index, -1, labels).unsqueeze(dim);
  const Tensor slope = restore_dims(total.defined() ? -grad / total : -grad, sizes, dim);
  return where(positions_along(sizes, dim, classes.device()) == classes, weighted(slope, weights, sizes), 0);
}

struct LabelLoss {
  Tensor loss;
  Tensor total_weight;
};

LabelLoss label_loss(std::string_view op, const Tensor& input, const Tensor& labels, const Tensor& weights,
                     int64_t reduction, int64_t ignore_index) {
  constexpr auto value = [](const auto&... arguments) { return label_loss_value(arguments...); };
  constexpr auto gradient = [](const auto&... arguments) { return label_loss_gradient(arguments...); };
  check_is_constant(op, "class weights", weights);
  std::vector<Tensor> values;
  explain_bad_index({op, input.sizes(), class_dim(input.sizes())},
                    [&] { values = fused_values(value, input, labels, weights, reduction, ignore_index); });
  const Tensor total = reduction == Reduction::Mean ? values[1] : Tensor();
  return {differentiable(input.dim() <= 2 ? "NllLossBackward0" : "NllLoss2DBackward0", array_of(values[0]),
                         {wrt<"sizes", "ignore_index">(input, fused_formula(gradient), labels, weights, total,
                                                       input.sizes(), ignore_index)}),
          values[1]};
}

// The cross entropy with `target`'s probabilities.
Tensor soft_loss(const Tensor& logs, const Tensor& target, const Tensor& weights, int64_t reduction, double smoothing) {
  const int64_t dim = class_dim(logs.sizes());
  const auto classes = static_cast<double>(logs.size(dim));
  const Tensor smoothed = smoothing == 0 ? target : target * (1 - smoothing) + smoothing / classes;
  const Tensor terms = weighted(logs * smoothed, weights, logs.sizes());
  if (reduction == Reduction::None) return -terms.sum(dim);
  return reduction == Reduction::Sum ? -terms.sum() : -terms.sum() / (static_cast<double>(logs.numel()) / classes);
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  if (const Caster cast{"mse_loss", input}) return mse_loss(cast(input), cast(target), reduction);
  constexpr std::string_view op = "mse_loss";
  check_reduction(op, reduction);
  const Dtype dtype = promoted(op, {&input, &target});
  check_floating(op, dtype);
  const int64_t count = checked_numel(broadcast_sizes(input.sizes(), target.sizes(), op), op);
  check_read(op, count);
  const double slope = reduction == Reduction::Mean ? 2.0 / static_cast<double>(count) : 2.0;
  constexpr auto value = [](const Tensor& input, const Tensor& target, int64_t reduction) {
    const Tensor error = input - target;
    return combined(error * error, reduction, number(error.numel()));
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& from, const Tensor& to, double slope) {
    return (from - to) * (grad * slope);
  };
  return differentiable("MseLossBackward0", fused_value(Converted<decltype(value)>(), dtype, input, target, reduction),
                        {fused_wrt<"slope">(input, gradient, input, target, slope),
                         fused_wrt<"slope">(target, gradient, target, input, slope)});
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                int64_t ignore_index) {
  if (const Caster cast{"nll_loss", input})
    return nll_loss(cast(input), cast(target), cast(weight), reduction, ignore_index);
  constexpr std::string_view op = "nll_loss";
  check_reduction(op, reduction);
  const Tensor weights = checked_weights(op, input, weight);
  return label_loss(op, input, checked_labels(op, input, target), weights, reduction, ignore_index).loss;
}

Tensor nll_loss_nd(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                   int64_t ignore_index) {
  if (const Caster cast{"nll_loss", input})
    return nll_loss_nd(cast(input), cast(target), cast(weight), reduction, ignore_index);
  return nll_loss(input, target, weight, reduction, ignore_index);
}

Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                          int64_t ignore_index, double label_smoothing) {
  if (const Caster cast{"cross_entropy_loss", input})
    return cross_entropy_loss(cast(input), cast(target), cast(weight), reduction, ignore_index, label_smoothing);
  constexpr std::string_view op = "cross_entropy";
  check_reduction(op, reduction);
  if (!(label_smoothing >= 0 && label_smoothing <= 1)) {
    fail("{}: label_smoothing must be from 0 to 1, but is {}", op, label_smoothing);
  }
  const Tensor weights = checked_weights(op, input, weight);
  const int64_t dim = class_dim(input.sizes());
  check_read(op, input.numel());
  const Tensor logs = input.log_softmax(dim);
  if (array_of(target, op).sizes() == input.sizes() && target.is_floating_point()) {
    if (ignore_index >= 0) fail("{}: ignore_index applies to class labels, but the target holds probabilities", op);
    return soft_loss(logs, target, weights, reduction, label_smoothing);
  }
  const Tensor labels = checked_labels(op, input, target);
  const auto [loss, total_weight] = label_loss(op, logs, labels, weights, reduction, ignore_index);
  if (label_smoothing == 0) return loss;
  const Tensor evenly = (-weighted(logs, weights, logs.sizes()).sum(dim)).masked_fill(labels == ignore_index, 0);
  const Tensor smooth_loss = combined(evenly, reduction, total_weight);
  return loss * (1 - label_smoothing) + smooth_loss * (label_smoothing / static_cast<double>(input.size(dim)));
}

}  // namespace astern
