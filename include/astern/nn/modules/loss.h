// Losses as modules. Each calls the function that takes its options.
#pragma once

#include <iosfwd>
#include <utility>

#include "astern/nn/modules/loss_functions.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// These register nothing. Each gives a 0-dim tensor, or with `kNone`, its separate terms.
ASTERN_STATELESS_MODULE(L1Loss, L1LossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(MSELoss, MSELossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(SmoothL1Loss, SmoothL1LossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(HuberLoss, HuberLossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(PoissonNLLLoss, PoissonNLLLossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(KLDivLoss, KLDivLossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(CTCLoss, CTCLossOptions, const Tensor& log_probs, const Tensor& targets,
                        const Tensor& input_lengths, const Tensor& target_lengths);
ASTERN_STATELESS_MODULE(SoftMarginLoss, SoftMarginLossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(HingeEmbeddingLoss, HingeEmbeddingLossOptions, const Tensor& input, const Tensor& target);
ASTERN_STATELESS_MODULE(MarginRankingLoss, MarginRankingLossOptions, const Tensor& input1, const Tensor& input2,
                        const Tensor& target);
ASTERN_STATELESS_MODULE(CosineEmbeddingLoss, CosineEmbeddingLossOptions, const Tensor& input1, const Tensor& input2,
                        const Tensor& target);
ASTERN_STATELESS_MODULE(TripletMarginLoss, TripletMarginLossOptions, const Tensor& anchor, const Tensor& positive,
                        const Tensor& negative);
ASTERN_STATELESS_MODULE(TripletMarginWithDistanceLoss, TripletMarginWithDistanceLossOptions, const Tensor& anchor,
                        const Tensor& positive, const Tensor& negative);

namespace detail {

/// The base of a loss whose weights are buffers, so that `to` converts them. They are the tensors in `options`.
template <class Derived, class Options>
class WeightedLoss : public Cloneable<Derived> {
 public:
  explicit WeightedLoss(Options options = {}) : options(std::move(options)) { WeightedLoss::reset(); }

  void reset() override { register_weight("weight", weight, options.weight()); }

  Options options;
  Tensor weight;  ///< May be undefined.

 protected:
  /// Makes `member` the buffer that `option` holds. In a clone the two are the original's, so it takes a copy first.
  void register_weight(const char* name, Tensor& member, Tensor& option) {
    if (member.defined() && member.is_same(option)) option = option.detach().clone();
    member = this->register_buffer(name, option);
  }
};

}  // namespace detail

#define ASTERN_WEIGHTED_LOSS(Name)                                            \
  class Name##Impl : public detail::WeightedLoss<Name##Impl, Name##Options> { \
   public:                                                                    \
    using WeightedLoss::WeightedLoss;                                         \
    Tensor forward(const Tensor& input, const Tensor& target);                \
    void pretty_print(std::ostream& out) const override;                      \
  };                                                                          \
  ASTERN_MODULE(Name)

/// These register `options.weight()`, which may be undefined, as the buffer `weight`. It is shared, not copied.
ASTERN_WEIGHTED_LOSS(NLLLoss);
ASTERN_WEIGHTED_LOSS(CrossEntropyLoss);
ASTERN_WEIGHTED_LOSS(BCELoss);
ASTERN_WEIGHTED_LOSS(MultiLabelSoftMarginLoss);
ASTERN_WEIGHTED_LOSS(MultiMarginLoss);

#undef ASTERN_WEIGHTED_LOSS

/// `BCELoss` of `sigmoid(input)`, without overflow. `weight` and `pos_weight` are buffers.
class BCEWithLogitsLossImpl : public detail::WeightedLoss<BCEWithLogitsLossImpl, BCEWithLogitsLossOptions> {
 public:
  explicit BCEWithLogitsLossImpl(const BCEWithLogitsLossOptions& options = {});

  Tensor forward(const Tensor& input, const Tensor& target);

  void reset() override;
  void pretty_print(std::ostream& out) const override;

  Tensor pos_weight;  ///< May be undefined.
};
ASTERN_MODULE(BCEWithLogitsLoss);

}  // namespace astern::nn
#pragma GCC visibility pop
