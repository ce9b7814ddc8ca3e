#pragma once

#include "astern/engine/tensor.h"

namespace astern {

/// How the losses of single elements are combined.
namespace Reduction {
enum Reduction : uint8_t { None, Mean, Sum };
}

/// The squared difference. The two broadcast.
Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);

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

}  // namespace astern
