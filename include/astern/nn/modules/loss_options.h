// The options of losses. They are the arguments of the ops in astern/engine/ops/losses.h, which says what they mean.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <variant>

#include "astern/engine/tensor.h"
#include "astern/nn/arg.h"
#include "astern/nn/tags.h"

/// Declares the option `reduction`, which is `kNone`, `kMean` or `kSum`.
#define ASTERN_REDUCTION_ARG                                                          \
 public:                                                                              \
  using reduction_t = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>; \
  ASTERN_ARG(reduction_t, reduction) = kMean

/// Lets a reduction stand for the whole of `Options`, as in `MSELoss(kSum)`.
#define ASTERN_FROM_REDUCTION(Options)              \
 public:                                            \
  template <class Tag>                              \
    requires std::convertible_to<Tag, reduction_t>  \
  Options(Tag reduction) : reduction_(reduction) {} \
  Options() = default

#pragma GCC visibility push(default)
namespace astern::nn {

/// The absolute difference.
struct L1LossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(L1LossOptions);
};

/// Connectionist temporal classification.
struct CTCLossOptions {
  ASTERN_ARG(int64_t, blank) = 0;
  ASTERN_REDUCTION_ARG;
  ASTERN_ARG(bool, zero_infinity) = false;
};

/// The squared difference.
struct MSELossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(MSELossOptions);
};

/// The Huber loss with a `delta` of `beta`, divided by `beta`.
struct SmoothL1LossOptions {
  /// 1 if it is not given.
  ASTERN_ARG(std::optional<double>, beta);
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(SmoothL1LossOptions);
};

/// Half the squared difference up to `delta`, and then a straight line.
struct HuberLossOptions {
  ASTERN_ARG(double, delta) = 1;
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(HuberLossOptions);
};

/// `rate - target * log(rate + eps)`.
struct PoissonNLLLossOptions {
  /// Whether the input is the rate's logarithm, which needs no `eps`.
  ASTERN_ARG(bool, log_input) = true;
  /// Whether to add Stirling's approximation of `log(target!)`.
  ASTERN_ARG(bool, full) = false;

  ASTERN_ARG(double, eps) = 1e-8;
  ASTERN_REDUCTION_ARG;
};

/// `-input[label] * weight[label]`, where `weight` is `[classes]` or undefined. A label equal to `ignore_index` counts
/// for nothing, and `kMean` divides by the labels' total weight.
struct NLLLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(int64_t, ignore_index) = -100;
  ASTERN_REDUCTION_ARG;
};

/// As `NLLLossOptions`, for an input of logits.
struct CrossEntropyLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(int64_t, ignore_index) = -100;
  /// The share of each target, from 0 to 1, that is spread evenly over the classes.
  ASTERN_ARG(double, label_smoothing) = 0;
  ASTERN_REDUCTION_ARG;
};

/// `-weight * (target * log(input) + (1 - target) * log(1 - input))`. `weight` broadcasts, or is undefined.
struct BCELossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

/// The same of `sigmoid(input)`. `pos_weight`, if it is defined, multiplies the first of the two products.
struct BCEWithLogitsLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, pos_weight);
  ASTERN_REDUCTION_ARG;
};

/// `target * (log(target) - input)`, where the input holds log-probabilities.
struct KLDivLossOptions {
  using reduction_t = std::variant<enumtype::kNone, enumtype::kBatchMean, enumtype::kSum, enumtype::kMean>;

  /// `kBatchMean` divides the sum by the first size, which gives the divergence of one sample.
  ASTERN_ARG(reduction_t, reduction) = kMean;
  /// Whether the target holds logarithms too.
  ASTERN_ARG(bool, log_target) = false;
  ASTERN_FROM_REDUCTION(KLDivLossOptions);
};

/// The input where the target is 1, and `max(0, margin - input)` where it is -1.
struct HingeEmbeddingLossOptions {
  ASTERN_ARG(double, margin) = 1;
  ASTERN_REDUCTION_ARG;
};

/// `max(0, margin - target * (input1 - input2))`.
struct MarginRankingLossOptions {
  ASTERN_ARG(double, margin) = 0;
  ASTERN_REDUCTION_ARG;
};

/// With `c` the cosine between two rows: `1 - c` where the target is 1, and `max(0, c - margin)` where it is -1.
struct CosineEmbeddingLossOptions {
  ASTERN_ARG(double, margin) = 0;
  ASTERN_REDUCTION_ARG;
};

/// `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is `pairwise_distance` with `p` and `eps`.
/// With `swap`, `d(positive, negative)` stands in for the last where it is smaller.
struct TripletMarginLossOptions {
  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(double, p) = 2;
  ASTERN_ARG(double, eps) = 1e-6;
  ASTERN_ARG(bool, swap) = false;
  ASTERN_REDUCTION_ARG;
};

/// As `TripletMarginLossOptions`, with `distance_function` as `d`.
struct TripletMarginWithDistanceLossOptions {
  using distance_function_t = std::function<Tensor(const Tensor&, const Tensor&)>;

  /// `pairwise_distance` if it is not given.
  ASTERN_ARG(std::optional<distance_function_t>, distance_function);

  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(bool, swap) = false;
  ASTERN_REDUCTION_ARG;
};

/// `log(1 + exp(-target * input))`, for targets of 1 and -1.
struct SoftMarginLossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(SoftMarginLossOptions);
};

/// Each sample's mean binary cross-entropy, from logits, over its classes. `weight` broadcasts, or is undefined.
struct MultiLabelSoftMarginLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

/// `weight[label] * max(0, margin - input[label] + input[other]) ^ p`, summed over the other classes and divided by the
/// number of all. `p` is 1 or 2, and `weight` is `[classes]` or undefined.
struct MultiMarginLossOptions {
  ASTERN_ARG(int64_t, p) = 1;
  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

}  // namespace astern::nn
#pragma GCC visibility pop

#undef ASTERN_FROM_REDUCTION
#undef ASTERN_REDUCTION_ARG
