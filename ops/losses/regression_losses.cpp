// Losses that measure how far each number is from its target.
#include <numbers>

#include "ops/common/autocast.h"
#include "ops/losses/loss_terms.h"

namespace astern {

using namespace ops;

namespace {

// A loss whose terms are `term(input - target, width)`. `slope` takes the same two arguments, and gives a term's
// derivative. As in LibTorch, the target's gradient is `slope` of the opposite difference.
template <class Term, class Slope>
Tensor difference_loss(const char* node, std::string_view op, const Tensor& input, const Tensor& target,
                       int64_t reduction, const Scalar& width, Term /*term*/, Slope /*slope*/) {
  constexpr auto body = [](const Tensor& input, const Tensor& target, const Tensor& width) {
    return Term()(input - target, width);
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& from, const Tensor& to, const Tensor& width,
                              const Tensor& share) { return Slope()(from - to, width) * (grad * share); };
  const Dtype dtype = promoted(op, {&input, &target});
  check_floating(op, dtype);
  const Scalar share = share_of_term(reduction, checked_numel(common_sizes(op, {&input, &target}), op));
  return differentiable(node, loss_value(op, dtype, reduction, body, input, target, width),
                        {fused_wrt(input, formula, input, target, width, share),
                         fused_wrt(target, formula, target, input, width, share)});
}

}  // namespace

Tensor l1_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  if (const Caster cast{"l1_loss", input}) return l1_loss(cast(input), cast(target), reduction);
  common_sizes("l1_loss", {&input, &target});
  return combine_terms("l1_loss", (input - target).abs(), reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta) {
  if (const Caster cast{"smooth_l1_loss", input}) return smooth_l1_loss(cast(input), cast(target), reduction, beta);
  constexpr auto term = [](const Tensor& error, const Tensor& beta) {
    return where(abs(error) < beta, 0.5 * error * error / beta, abs(error) - 0.5 * beta);
  };
  // If this divided by a `beta` of 0 on the side not taken, the second derivative would be NaN.
  constexpr auto slope = [](const Tensor& error, const Tensor& beta) {
    return where(error <= -beta, -1, where(error >= beta, 1, error / where(beta == 0, 1, beta)));
  };
  if (!(beta >= 0)) fail("smooth_l1_loss: beta must not be negative, but is {}", beta);
  return difference_loss("SmoothL1LossBackward0", "smooth_l1_loss", input, target, reduction, beta, term, slope);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, int64_t reduction, double delta) {
  if (const Caster cast{"huber_loss", input}) return huber_loss(cast(input), cast(target), reduction, delta);
  constexpr auto term = [](const Tensor& error, const Tensor& delta) {
    return where(abs(error) < delta, 0.5 * error * error, delta * (abs(error) - 0.5 * delta));
  };
  constexpr auto slope = [](const Tensor& error, const Tensor& delta) {
    return where(error <= -delta, -delta, where(error >= delta, delta, error));
  };
  if (!(delta > 0)) fail("huber_loss: delta must be positive, but is {}", delta);
  return difference_loss("HuberLossBackward0", "huber_loss", input, target, reduction, delta, term, slope);
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full, double eps,
                        int64_t reduction) {
  if (const Caster cast{"poisson_nll_loss", input})
    return poisson_nll_loss(cast(input), cast(target), log_input, full, eps, reduction);
  constexpr std::string_view op = "poisson_nll_loss";
  common_sizes(op, {&input, &target});
  Tensor terms = log_input ? exp(input) - target * input : input - target * log(input + eps);
  if (full) {
    const Tensor stirling = target * log(target) - target + 0.5 * log(2 * std::numbers::pi * target);
    terms = terms + stirling.masked_fill(target <= 1, 0);
  }
  return combine_terms(op, terms, reduction);
}

}  // namespace astern
