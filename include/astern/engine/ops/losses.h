#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// How the losses of single elements are combined: not at all, or into a 0-dim mean or sum.
namespace Reduction {
enum Reduction : uint8_t { None, Mean, Sum };
}

/// The squared difference. The two broadcast.
Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);

/// The absolute difference. The two broadcast, as they do in the next three.
Tensor l1_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);

/// Half the squared difference up to `delta`, and then a straight line. `smooth_l1_loss` is that divided by `beta`.
Tensor huber_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean, double delta = 1.0);
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean,
                      double beta = 1.0);

/// `rate - target * log(rate + eps)`. `input` is the rate, or with `log_input` its logarithm, which needs no `eps`.
/// `full` adds Stirling's approximation of `log(target!)`.
Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full, double eps,
                        int64_t reduction);

/// `-input[label] * weight[label]` for each label in `target`. `input` holds log-probabilities, and is `[classes]` or
/// `[batch, classes, ...]`; `target` has that shape without the classes. A label equal to `ignore_index` counts for
/// nothing, and any other that is no class throws. `Mean` divides by the labels' total weight. The two are the same.
Tensor nll_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                int64_t reduction = Reduction::Mean, int64_t ignore_index = -100);
Tensor nll_loss_nd(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                   int64_t reduction = Reduction::Mean, int64_t ignore_index = -100);

/// `nll_loss` of the `log_softmax` of `input`. `target` may instead hold a probability for each element of `input`.
/// `label_smoothing`, from 0 to 1, is the share of each target that is spread evenly over the classes.
Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                          int64_t reduction = Reduction::Mean, int64_t ignore_index = -100,
                          double label_smoothing = 0.0);

/// `-weight * (target * log(input) + (1 - target) * log(1 - input))`, with no logarithm below -100. The two have one
/// dtype, and elements from 0 to 1. `weight` broadcasts to the input, and so does `target` once both are squeezed.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                            int64_t reduction = Reduction::Mean);

/// The same of `sigmoid(input)`, without overflow. `pos_weight` scales the first product. All broadcast to `target`.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                                        const optional<Tensor>& pos_weight = {}, int64_t reduction = Reduction::Mean);

/// `target * (log(target) - input)`. `input` holds log-probabilities, and with `log_target` so does `target`.
Tensor kl_div(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean, bool log_target = false);

// In the next four, each element of `target` is 1 or -1.

/// `input` for 1, and `max(0, margin - input)` for -1.
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin = 1.0,
                            int64_t reduction = Reduction::Mean);

/// `max(0, margin - target * (input1 - input2))`.
Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin = 0.0,
                           int64_t reduction = Reduction::Mean);

/// With `c` the cosine between two rows: `1 - c` for 1, and `max(0, c - margin)` for -1.
Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin = 0.0,
                             int64_t reduction = Reduction::Mean);

/// `log(1 + exp(-target * input))`, without overflow.
Tensor soft_margin_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);

/// `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is `pairwise_distance` with `p` and `eps`.
/// With `swap`, `d(positive, negative)` stands in for the last where it is smaller.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin = 1.0,
                           double p = 2, double eps = 1e-6, bool swap = false, int64_t reduction = Reduction::Mean);

/// For each row of scores and its label: `weight[label] * max(0, margin - input[label] + input[other]) ^ p`, summed
/// over the other classes and divided by the number of all. `p` is 1 or 2.
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const Scalar& p = 1, const Scalar& margin = 1,
                         const optional<Tensor>& weight = {}, int64_t reduction = Reduction::Mean);

/// The negative log-likelihood of label sequences, over all their alignments with blanks. `log_probs` is
/// `[steps, batch, classes]`, from `log_softmax`. `targets` has a padded row for each sample, or all their labels end
/// to end. `Mean` first divides each loss by its target's length. An impossible target has an infinite loss, or 0 with
/// `zero_infinity`, and no gradient.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths, IntArrayRef target_lengths,
                int64_t blank = 0, int64_t reduction = Reduction::Mean, bool zero_infinity = false);
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank = 0, int64_t reduction = Reduction::Mean,
                bool zero_infinity = false);

}  // namespace astern
#pragma GCC visibility pop
