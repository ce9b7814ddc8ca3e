// Losses that compare each probability with its target.
#include "astern/engine/ops/activations.h"
#include "kernels/fault.h"
#include "ops/common/autocast.h"
#include "ops/losses/loss_terms.h"

namespace astern {

using namespace ops;

namespace {

// The target in a shape that broadcasts to the input's. As in LibTorch, the two are lined up from their last dimensions
// as if neither had any of size 1. Where ordinary broadcasting would line them up differently, this throws.
Tensor lined_up(std::string_view op, const Tensor& target, IntArrayRef sizes) {
  if (target.sizes() == sizes) return target;
  const Tensor squeezed = target.squeeze();
  Dims shape(sizes.size(), 1);
  int64_t left = squeezed.dim();
  for (size_t d = sizes.size(); d-- > 0 && left > 0;) {
    if (sizes[d] != 1) shape[d] = squeezed.size(--left);
  }
  const bool is_ambiguous = broadcasts_to(target.sizes(), sizes) && !broadcasts_to(target.sizes(), shape);
  if (left > 0 || !broadcasts_to(shape, sizes) || is_ambiguous) {
    fail("{}: the target must have the input's shape {}, but has {}", op, sizes, target.sizes());
  }
  return squeezed.reshape(shape);
}

// A factor of every term, which is 1 if none is given.
Tensor checked_factor(std::string_view op, std::string_view role, const optional<Tensor>& factor, const Tensor& terms) {
  if (!factor || !factor->defined()) return number(1);
  check_is_constant(op, role, *factor);
  if (common_sizes(op, {&terms, &*factor}) != terms.sizes()) {
    fail("{}: the {} of shape {} does not broadcast to the loss's shape {}", op, role, factor->sizes(), terms.sizes());
  }
  return *factor;
}

Tensor is_probability(const Tensor& x) { return (x >= 0) & (x <= 1); }

// The kernel faults if any element is out of range, so that values are read on the host only to explain an error.
void check_probabilities(std::string_view op, const Tensor& input, const Tensor& target) {
  check_read(op, input.numel());
  constexpr auto check = [](const Tensor& input, const Tensor& target) {
    const Tensor strays = (~(is_probability(input) & is_probability(target))).sum(), one = number(1);
    return wrap(map("", Op::kCheckIndex, kInt64, {&strays, &one}));
  };
  try {
    fused_value(check, input, target);
  } catch (const kernels::BadOperand&) {
    for (const auto& [role, x] : {std::pair("input", input.detach()), std::pair("target", target.detach())}) {
      const Tensor strays = x.masked_select(~is_probability(x));
      if (strays.numel() == 0) continue;
      fail("{}: all elements of the {} must be between 0 and 1, but one is {}. For logits, use {}_with_logits", op,
           role, strays[0].item<double>(), op);
    }
    throw;
  }
}

// LibTorch's bounds on a logarithm and on the gradient's divisor, which keep both finite at 0 and 1.
constexpr double kLowestLog = -100;
constexpr double kLowestVariance = 1e-12F;

}  // namespace

Tensor binary_cross_entropy(const Tensor& input, const Tensor& given_target, const optional<Tensor>& weight,
                            int64_t reduction) {
  if (const Caster cast{"binary_cross_entropy", input})
    return binary_cross_entropy(cast(input), cast(given_target), cast(weight), reduction);
  constexpr std::string_view op = "binary_cross_entropy";
  constexpr auto term = [](const Tensor& p, const Tensor& target, const Tensor& weight) {
    return ((target - 1) * clamp_min(log1p(-p), kLowestLog) - target * clamp_min(log(p), kLowestLog)) * weight;
  };
  constexpr auto by_input = [](const Tensor& grad, const Tensor& p, const Tensor& target, const Tensor& weight,
                               const Tensor& share) {
    return grad * (p - target) / clamp_min((1 - p) * p, kLowestVariance) * (weight * share);
  };
  constexpr auto by_target = [](const Tensor& grad, const Tensor& p, const Tensor& weight, const Tensor& share) {
    return -logit(p) * grad * (weight * share);
  };
  check_floating(op, input);
  check_floating(op, given_target);
  const Tensor target = lined_up(op, given_target, input.sizes());
  if (input.dtype() != target.dtype()) {
    fail("{}: the input is {}, but the target is {}. Convert it with to()", op, input.dtype(), target.dtype());
  }
  const Tensor weights = checked_factor(op, "weight", weight, input);
  check_probabilities(op, input, target);
  const Scalar share = share_of_term(reduction, input.numel());
  return differentiable(
      "BinaryCrossEntropyBackward0", loss_value(op, input.dtype(), reduction, term, input, target, weights),
      {fused_wrt(input, by_input, input, target, weights, share), fused_wrt(target, by_target, input, weights, share)});
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const optional<Tensor>& weight,
                                        const optional<Tensor>& pos_weight, int64_t reduction) {
  if (const Caster cast{"binary_cross_entropy_with_logits", input})
    return binary_cross_entropy_with_logits(cast(input), cast(target), cast(weight), cast(pos_weight), reduction);
  constexpr std::string_view op = "binary_cross_entropy_with_logits";
  constexpr auto term = [](const Tensor& x, const Tensor& target, const Tensor& weight, const Tensor& positive) {
    return ((1 - target) * x - log_sigmoid(x) * ((positive - 1) * target + 1)) * weight;
  };
  constexpr auto by_input = [](const Tensor& grad, const Tensor& x, const Tensor& target, const Tensor& weight,
                               const Tensor& positive, const Tensor& share) {
    return (((positive - 1) * target + 1) * sigmoid(x) - positive * target) * grad * (weight * share);
  };
  constexpr auto by_target = [](const Tensor& grad, const Tensor& x, const Tensor& weight, const Tensor& positive,
                                const Tensor& share) {
    return (log_sigmoid(-x) - positive * log_sigmoid(x)) * grad * (weight * share);
  };
  check_floating(op, input);
  check_floating(op, target);
  if (!broadcasts_to(input.sizes(), target.sizes())) {
    fail("{}: the target must have the input's shape {}, or one that it broadcasts to, but has {}", op, input.sizes(),
         target.sizes());
  }
  const Tensor weights = checked_factor(op, "weight", weight, target);
  const Tensor positive = checked_factor(op, "pos_weight", pos_weight, target);
  const Scalar share = share_of_term(reduction, target.numel());
  // As in LibTorch, the result has the target's dtype.
  return differentiable("BinaryCrossEntropyWithLogitsBackward0",
                        loss_value(op, target.dtype(), reduction, term, input, target, weights, positive),
                        {fused_wrt(input, by_input, input, target, weights, positive, share),
                         fused_wrt(target, by_target, input, weights, positive, share)});
}

Tensor kl_div(const Tensor& input, const Tensor& target, int64_t reduction, bool log_target) {
  if (const Caster cast{"kl_div", input}) return kl_div(cast(input), cast(target), reduction, log_target);
  constexpr std::string_view op = "kl_div";
  check_floating(op, input);
  check_floating(op, target);
  common_sizes(op, {&input, &target});
  return combine_terms(op, log_target ? exp(target) * (target - input) : xlogy(target, target) - target * input,
                       reduction);
}

}  // namespace astern
