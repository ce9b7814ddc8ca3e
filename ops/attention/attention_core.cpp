#include "ops/attention/attention_core.h"

#include <limits>

#include "astern/engine/ops/dropout.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"
#include "ops/random/sampling.h"

namespace astern::ops {
namespace {

using attention::Mask;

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

constexpr auto kWeights = [](const Tensor& products, const Tensor& scale, const Tensor& mask, const Tensor& hidden,
                             Mask kind, bool is_causal, bool allows_empty_rows) {
  Tensor scores = products * scale;
  if (scores.numel() == 0) return scores;
  if (kind == Mask::kAdded) scores = scores + mask;
  if (kind == Mask::kAllows || kind == Mask::kForbids)
    scores = where(kind == Mask::kAllows ? mask : ~mask, scores, scores - kInfinity);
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

attention::Options options_of(const ScoreOptions& scoring) {
  const Mask mask = !scoring.mask.defined()         ? Mask::kNone
                    : scoring.mask.dtype() != kBool ? Mask::kAdded
                    : scoring.true_allows           ? Mask::kAllows
                                                    : Mask::kForbids;
  return {mask, scoring.hidden.defined(), scoring.is_causal, scoring.allows_empty_rows, scoring.dropout > 0};
}

// The operands of core/attention.h, in order. Those that the options leave out are undefined.
using Operands = std::vector<Tensor>;

// Scaling, masking and softmax, fused into one pass over the scores in forward and one in backward.
Tensor weights_of(const attention::Options& options, const Operands& operands) {
  using namespace attention;
  const Tensor &mask = operands[kMask], &hidden = operands[kHidden], &scale = operands[kScale];
  const Tensor products = batch_product(operands[kQuery], operands[kKey].mT());
  const Scalar unscaled = 1;
  return differentiable(
      "SoftmaxBackward0",
      fused_value(kWeights, products, scale, mask, hidden, options.mask, options.is_causal, options.allows_empty_rows),
      {wrt(products, fused_formula(kScoreGradient), save_result, hidden, scale),
       wrt(mask, fused_formula(kScoreGradient), save_result, hidden, unscaled)});
}

std::vector<Tensor> run_primitive(const attention::Options& options, const Operands& operands) {
  std::vector<Array> arrays;
  for (const Tensor& operand : operands) arrays.push_back(operand.defined() ? array_of(operand) : Array::number(0));
  std::vector<Tensor> results;
  for (Array& result : prim::attend(options, arrays)) results.push_back(wrap(std::move(result)));
  return results;
}

// The primitive's gradient, in ops that can be differentiated again.
std::vector<Tensor> composed_gradients(const attention::Options& options, const Operands& operands,
                                       const Tensor& grad) {
  using namespace attention;
  const Tensor weights = weights_of(options, operands);
  Tensor used = weights, slopes = batch_product(grad, operands[kValue].mT());
  if (options.drops) {
    const BernoulliDraw draw{operands[kSeed], operands[kOffset], operands[kKeepLimit]};
    const Tensor kept = samples_of(draw, weights.sizes(), kCPU).to(weights.dtype()) * operands[kKeptScale];
    used = used * kept;
    slopes = slopes * kept;
  }
  slopes = kScoreGradient(slopes, weights, operands[kHidden], operands[kScale]);
  return {batch_product(slopes, operands[kKey]), batch_product(slopes.mT(), operands[kQuery]),
          batch_product(used.mT(), grad)};
}

// The tensors after the statistics are the operands.
constexpr auto kGradients = [](TensorList grads, Wanted /*wanted*/, Mask mask, bool is_causal, bool allows_empty_rows,
                               const Tensor& output, const Tensor& statistics, const auto&... given) {
  using namespace attention;
  const Tensor& grad = grads[0];
  Operands operands{given...};
  const Options options{mask, operands[kHidden].defined(), is_causal, allows_empty_rows, operands[kSeed].defined()};
  if (records({&grad, &operands[kQuery], &operands[kKey], &operands[kValue]}))
    return composed_gradients(options, operands, grad);
  constexpr auto dot = [](const Tensor& a, const Tensor& b, Dtype dtype) { return (a.to(dtype) * b).sum(-1, true); };
  operands.insert(operands.end(), {statistics, grad, fused(dot, grad, output, statistics.dtype())});
  return run_primitive(options, operands);
};

Operands operands_of(const AttentionInputs& inputs, const ScoreOptions& scoring) {
  Operands operands{inputs.query, inputs.key, inputs.value, scoring.mask, scoring.hidden, number(scoring.scale)};
  operands.resize(attention::kStatistics);
  return operands;
}

// What a mask that has been expanded was before.
Tensor without_repeats(Tensor mask) {
  for (int64_t d = 0; d < mask.dim(); ++d) {
    if (mask.stride(d) == 0 && mask.size(d) > 1) mask = mask.narrow(d, 0, 1);
  }
  return mask;
}

// A copy leaves the user free to change the mask before backward. One of a large mask would undo the saving of memory.
Tensor saved_mask(const Tensor& mask, const Tensor& query) {
  constexpr int64_t kSmall = 1 << 18;
  if (!mask.defined()) return mask;
  const Tensor compact = without_repeats(mask);
  return mask.is_inference() || compact.numel() <= std::max(kSmall, query.numel()) ? compact.clone() : mask;
}

Tensor attend_in_blocks(const AttentionInputs& inputs, const ScoreOptions& scoring, const Layout& layout) {
  using namespace attention;
  const auto& [query, key, value] = inputs;
  const Options options = options_of(scoring);
  Operands all = operands_of(inputs, scoring);
  if (options.drops) {
    Dims sizes = query.sizes();
    sizes.back() = key.size(-2);
    const BernoulliDraw draw = draw_bernoulli({"dropout", sizes, kBool, kCPU, nullopt}, 1 - scoring.dropout);
    all[kKeptScale] = number(scoring.dropout == 1 ? 0 : 1 / (1 - scoring.dropout));
    all[kKeepLimit] = draw.limit;
    all[kSeed] = draw.seed;
    all[kOffset] = draw.offset;
  }
  const std::vector<Tensor> results = run_primitive(options, all);
  const bool is_recorded = records({&query, &key, &value});
  for (const Role role : {kMask, kHidden}) all[role] = is_recorded ? saved_mask(all[role], query) : Tensor();
  // Backward needs the output, which the user may go on to change in place.
  const Array& output = array_of(results[0]);
  return differentiable("ScaledDotProductFlashAttentionForCpuBackward0",
                        is_recorded ? copy_as(output, output.dtype(), layout) : laid_out(output, layout),
                        wrt_all<"mask", "is_causal", "allows_empty_rows">(
                            {&query, &key, &value}, kGradients, options.mask, options.is_causal,
                            options.allows_empty_rows, results[0], results[1], query, key, value, all[kMask],
                            all[kHidden], all[kScale], all[kKeptScale], all[kKeepLimit], all[kSeed], all[kOffset]));
}

AttentionInputs cast_by(const Caster& cast, const AttentionInputs& inputs) {
  return {cast(inputs.query), cast(inputs.key), cast(inputs.value)};
}

ScoreOptions cast_by(const Caster& cast, ScoreOptions scoring) {
  scoring.mask = cast(scoring.mask);
  return scoring;
}

}  // namespace

Tensor converted_mask(const Tensor& mask, Dtype dtype) {
  if (mask.dtype() == kBool || mask.dtype() == dtype) return mask;
  return mask.requires_grad() ? mask.to(dtype) : without_repeats(mask).to(dtype).expand(mask.sizes());
}

Tensor attend(const AttentionInputs& inputs, const ScoreOptions& scoring, const Layout& layout) {
  if (const Caster cast{"attention", inputs.query})
    return attend(cast_by(cast, inputs), cast_by(cast, scoring), layout);
  if (!(scoring.dropout >= 0 && scoring.dropout <= 1))
    fail("dropout: the probability must be between 0 and 1, but is {}", scoring.dropout);
  if (inputs.query.device().is_cpu() && inputs.query.numel() > 0 && inputs.value.numel() > 0 &&
      !records({&scoring.mask}))
    return attend_in_blocks(inputs, scoring, layout);
  Tensor result = attend_with_weights(inputs, scoring).result;
  if (layout.is_contiguous()) return result;
  return differentiable("CloneBackward0", laid_out(array_of(result), layout), identity_wrt(result));
}

AttentionResult attend_with_weights(const AttentionInputs& inputs, const ScoreOptions& scoring) {
  if (const Caster cast{"attention", inputs.query})
    return attend_with_weights(cast_by(cast, inputs), cast_by(cast, scoring));
  const Tensor weights = dropout(weights_of(options_of(scoring), operands_of(inputs, scoring)), scoring.dropout, true);
  return {batch_product(weights, inputs.value), weights};
}

}  // namespace astern::ops
