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

namespace astern::nn {

struct L1LossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(L1LossOptions);
};

struct MSELossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(MSELossOptions);
};

struct SmoothL1LossOptions {
  /// 1 if it is not given.
  ASTERN_ARG(std::optional<double>, beta);
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(SmoothL1LossOptions);
};

struct HuberLossOptions {
  ASTERN_ARG(double, delta) = 1;
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(HuberLossOptions);
};

struct PoissonNLLLossOptions {
  ASTERN_ARG(bool, log_input) = true;
  ASTERN_ARG(bool, full) = false;
  ASTERN_ARG(double, eps) = 1e-8;
  ASTERN_REDUCTION_ARG;
};

struct NLLLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(int64_t, ignore_index) = -100;
  ASTERN_REDUCTION_ARG;
};

struct CrossEntropyLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(int64_t, ignore_index) = -100;
  ASTERN_ARG(double, label_smoothing) = 0;
  ASTERN_REDUCTION_ARG;
};

struct BCELossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

struct BCEWithLogitsLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(Tensor, pos_weight);
  ASTERN_REDUCTION_ARG;
};

struct KLDivLossOptions {
  using reduction_t = std::variant<enumtype::kNone, enumtype::kBatchMean, enumtype::kSum, enumtype::kMean>;

  /// `kBatchMean` divides the sum by the first size, which gives the divergence of one sample.
  ASTERN_ARG(reduction_t, reduction) = kMean;
  ASTERN_ARG(bool, log_target) = false;
  ASTERN_FROM_REDUCTION(KLDivLossOptions);
};

struct HingeEmbeddingLossOptions {
  ASTERN_ARG(double, margin) = 1;
  ASTERN_REDUCTION_ARG;
};

struct MarginRankingLossOptions {
  ASTERN_ARG(double, margin) = 0;
  ASTERN_REDUCTION_ARG;
};

struct CosineEmbeddingLossOptions {
  ASTERN_ARG(double, margin) = 0;
  ASTERN_REDUCTION_ARG;
};

struct TripletMarginLossOptions {
  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(double, p) = 2;
  ASTERN_ARG(double, eps) = 1e-6;
  ASTERN_ARG(bool, swap) = false;
  ASTERN_REDUCTION_ARG;
};

struct TripletMarginWithDistanceLossOptions {
  using distance_function_t = std::function<Tensor(const Tensor&, const Tensor&)>;

  /// `pairwise_distance` if it is not given.
  ASTERN_ARG(std::optional<distance_function_t>, distance_function);
  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(bool, swap) = false;
  ASTERN_REDUCTION_ARG;
};

struct SoftMarginLossOptions {
  ASTERN_REDUCTION_ARG;
  ASTERN_FROM_REDUCTION(SoftMarginLossOptions);
};

struct MultiLabelSoftMarginLossOptions {
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

struct MultiMarginLossOptions {
  ASTERN_ARG(int64_t, p) = 1;
  ASTERN_ARG(double, margin) = 1;
  ASTERN_ARG(Tensor, weight);
  ASTERN_REDUCTION_ARG;
};

}  // namespace astern::nn

#undef ASTERN_FROM_REDUCTION
#undef ASTERN_REDUCTION_ARG
