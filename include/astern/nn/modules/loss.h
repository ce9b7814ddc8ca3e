#pragma once

#include <cstdint>
#include <variant>

#include "astern/engine/tensor.h"
#include "astern/nn/arg.h"
#include "astern/nn/tags.h"

namespace astern::nn {

/// The arguments of `cross_entropy_loss`, which says what they mean.
struct CrossEntropyLossOptions {
  using reduction_t = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>;

  ASTERN_ARG(Tensor, weight);
  ASTERN_ARG(int64_t, ignore_index) = -100;
  ASTERN_ARG(reduction_t, reduction) = kMean;
  ASTERN_ARG(double, label_smoothing) = 0;
};

namespace functional {

/// The loss of the logits `input`, `[batch, classes, ...]`, against class labels or probabilities.
using CrossEntropyFuncOptions = CrossEntropyLossOptions;
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
