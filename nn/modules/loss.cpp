#include "astern/nn/modules/loss.h"

#include "astern/engine/ops/losses.h"

namespace astern::nn {
namespace {

int64_t reduction_code(const CrossEntropyLossOptions::reduction_t& reduction) {
  if (std::holds_alternative<enumtype::kNone>(reduction)) return Reduction::None;
  return std::holds_alternative<enumtype::kMean>(reduction) ? Reduction::Mean : Reduction::Sum;
}

}  // namespace

Tensor functional::cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options) {
  return cross_entropy_loss(input, target, options.weight(), reduction_code(options.reduction()),
                            options.ignore_index(), options.label_smoothing());
}

}  // namespace astern::nn
