#include "ops/attention/attention_core.h"

#include <limits>

#include "astern/engine/ops/dropout.h"
#include "dispatch/prim.h"
#include "engine/differentiable.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"

namespace astern::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// `matmul` would first fold the leading dimensions into one, and so copy heads that are views of one projection.
Tensor batch_product(const Tensor& a, const Tensor& b) {
  constexpr auto of_left = [](const Tensor& grad, const Tensor& b) { return batch_product(grad, b.mT()); };
  constexpr auto of_right = [](const Tensor& grad, const Tensor& a, bool is_transposed) {
    return is_transposed ? batch_product(grad.mT(), a).mT() : batch_product(a.mT(), grad);
  };
  return differentiable("BmmBackward0", prim::matmul(array_of(a), array_of(b)),
                        {wrt(a, of_left, b), wrt<"is_transposed">(b, of_right, a, b.stride(-2) == 1)});
}

constexpr auto kWeights = [](const Tensor& products, const Tensor& scale, const Tensor& added, const Tensor& hidden,
                             bool is_causal, bool allows_empty_rows) {
  Tensor scores = products * scale;
  if (scores.numel() == 0) return scores;
  if (added.defined()) scores = scores + added;
  if (hidden.defined()) scores = where(hidden, -kInfinity, scores);
  if (is_causal) {
    const IntArrayRef sizes = products.sizes();
    const int64_t last = products.dim() - 1;
    scores = where(positions_along(sizes, last, scores.device()) > positions_along(sizes, last - 1, scores.device()),
                   -kInfinity, scores);
  }
  Tensor largest = scores.amax(-1, true);
  if (allows_empty_rows) largest = where(largest == -kInfinity, 0, largest);
  const Tensor powers = (scores - largest).exp();
  const Tensor total = powers.sum(-1, true);
  // The largest power is 1, so only the total of an empty row is less.
  return (powers / (allows_empty_rows ? total.clamp_min(1) : total)).contiguous();
};

constexpr auto kScoreGradient = [](const Tensor& grad, const Tensor& weights, const Tensor& hidden,
                                   const Tensor& scale) {
  const Tensor slope = weights * (grad - (grad * weights).sum(-1, true)) * scale;
  return hidden.defined() ? where(hidden, 0, slope) : slope;
};

// Scaling, masking and softmax, fused into one pass over the scores in forward and one in backward.
Tensor weights_from(const Tensor& products, const ScoreOptions& scoring) {
  const Scalar scale = scoring.scale, unscaled = 1;
  return differentiable("SoftmaxBackward0",
                        fused_value(kWeights, products, scale, scoring.added, scoring.hidden, scoring.is_causal,
                                    scoring.allows_empty_rows),
                        {wrt(products, fused_formula(kScoreGradient), save_result, scoring.hidden, scale),
                         wrt(scoring.added, fused_formula(kScoreGradient), save_result, scoring.hidden, unscaled)});
}

}  // namespace

AttentionResult attend(const Tensor& query, const Tensor& key, const Tensor& value, const ScoreOptions& scoring) {
  const Tensor weights = dropout(weights_from(batch_product(query, key.mT()), scoring), scoring.dropout, true);
  return {batch_product(weights, value), weights};
}

}  // namespace astern::ops
