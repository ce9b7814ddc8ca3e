// Connectionist temporal classification. A path runs through states that are the labels with a blank around each.
#include <limits>
#include <numeric>

#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "ops/common/autocast.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/losses/loss_terms.h"

namespace astern {

using namespace ops;

namespace {

constexpr std::string_view kOp = "ctc_loss";
constexpr double kNever = -1e30;  // The logarithm of 0. An infinity would give the gradients NaN.

// Takes the logarithms of each state's probability one step on, for the samples that are still running.
Tensor advance(const Tensor& before, const Tensor& scores, const Tensor& may_skip, const Tensor& is_running) {
  const auto shifted = [&](int64_t by) {
    return constant_pad_nd(before, {by, 0}, kNever).narrow(1, 0, before.size(1));
  };
  const Tensor step = shifted(1), skip = where(may_skip, shifted(2), kNever),
               top = maximum(maximum(before, step), skip).detach();
  const Tensor arriving = top + log(exp(before - top) + exp(step - top) + exp(skip - top));
  return where(is_running, (arriving + scores).clamp_min(kNever), before);
}

// `[batch, longest]`, with blanks after each sample's labels.
Tensor padded_labels(const Tensor& targets, const Tensor& lengths, IntArrayRef counts, int64_t blank) {
  const int64_t longest = std::ranges::max(counts), total = std::reduce(counts.begin(), counts.end());
  const bool fits = targets.dim() == 1
                        ? targets.size(0) == total
                        : targets.dim() == 2 && targets.size(0) == lengths.size(0) && targets.size(1) >= longest;
  if (!fits) fail("{}: targets of shape {} do not fit the lengths {}", kOp, targets.sizes(), counts);
  const Tensor places = arange(longest, lengths.device()), all = targets.to(lengths.options());
  const Tensor rows = targets.dim() == 2 ? all.narrow(1, 0, longest)
                                         : all.take((lengths.cumsum(0) - lengths + places).clamp_max(total - 1));
  return where(places < lengths, rows, blank);
}

std::vector<int64_t> lengths_in(const Tensor& tensor) {
  index_array(tensor, kOp);
  const Tensor dense = tensor.to(kCPU, kInt64).contiguous();
  const auto* first = static_cast<const int64_t*>(prim::read_data(array_of(dense), "ctc_loss"));
  return {first, first + dense.numel()};
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths, IntArrayRef target_lengths,
                int64_t blank, int64_t reduction, bool zero_infinity) {
  if (const Caster cast{"ctc_loss", log_probs})
    return ctc_loss(cast(log_probs), targets, input_lengths, target_lengths, blank, reduction, zero_infinity);
  check_reduction(kOp, reduction);
  check_wide_floating(kOp, log_probs);
  index_array(targets, kOp);
  if (log_probs.dim() == 2)
    return ctc_loss(log_probs.unsqueeze(1), targets, input_lengths, target_lengths, blank, reduction, zero_infinity)
        .view({});
  if (log_probs.dim() != 3 || log_probs.numel() == 0 || std::ssize(input_lengths) != log_probs.size(1) ||
      target_lengths.size() != input_lengths.size())
    fail("{}: expected [steps, batch, classes] and two lengths for each sample, but got {}, {} and {}", kOp,
         log_probs.sizes(), input_lengths, target_lengths);
  const int64_t steps = log_probs.size(0), batch = log_probs.size(1);
  if (blank < 0 || blank >= log_probs.size(2))
    fail("{}: the blank {} is none of the {} classes", kOp, blank, log_probs.size(2));
  if (std::min(std::ranges::min(input_lengths), std::ranges::min(target_lengths)) < 0 ||
      std::ranges::max(input_lengths) > steps || std::ranges::max(target_lengths) > targets.numel())
    fail("{}: the lengths {} and {} do not fit {} steps and targets of shape {}", kOp, input_lengths, target_lengths,
         steps, targets.sizes());

  const Device device = log_probs.device();
  const Tensor lengths = tensor(target_lengths, device).unsqueeze(1),
               labels = padded_labels(targets, lengths, target_lengths, blank);
  const Tensor states = constant_pad_nd(stack({full_like(labels, blank), labels}, 2).flatten(1), {0, 1}, blank);
  const Tensor places = arange(states.size(1), device), may_skip = (states != states.roll(2, 1)) & (places % 2 == 1);
  const Tensor is_running = arange(steps, device).view({-1, 1, 1}) < tensor(input_lengths, device).unsqueeze(1);
  const Tensor used = where(is_running, log_probs, 0);
  const Tensor checked = wrap(checked_indices(Op::kCheckIndex, array_of(states), {kOp, log_probs.sizes(), 2}));
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const std::vector<Tensor> scores = used.gather(2, checked.expand({steps, -1, -1})).unbind(0);

  Tensor paths = log_probs.new_zeros({batch, states.size(1)}).masked_fill(places > 0, kNever);
  for (int64_t t = 0; t < std::ranges::max(input_lengths); ++t)
    paths = fused([](const auto&... arguments) { return advance(arguments...); }, paths, scores[t], may_skip,
                  is_running[t]);
  Tensor losses = -where((places == 2 * lengths) | (places == 2 * lengths - 1), paths, kNever).logsumexp(1);
  if (records({&log_probs})) {
    // LibTorch's gradient has the probabilities added, which log_softmax then takes away. This term is 0, and adds
    // them.
    const Tensor probabilities = used.exp();
    losses = losses + (probabilities - probabilities.detach()).sum({0, 2});
  }
  losses = losses.masked_fill(losses > -kNever / 2, zero_infinity ? 0 : std::numeric_limits<double>::infinity());
  return combine_terms(kOp, reduction == Reduction::Mean ? losses / lengths.squeeze(1).clamp_min(1) : losses,
                       reduction);
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  return ctc_loss(log_probs, targets, lengths_in(input_lengths), lengths_in(target_lengths), blank, reduction,
                  zero_infinity);
}

}  // namespace astern
