// What batch and instance normalisation remember from one batch to the next.
#pragma once

#include <optional>

#include "ops/normalization/standardize.h"

namespace astern::ops {

/// Any of the tensors may be undefined, but `mean` and `variance` only together.
struct RunningStatistics {
  Tensor mean;
  Tensor variance;
  /// The weight of a new batch in the moving average. Without it, all batches weigh the same, which requires `batches`.
  std::optional<double> momentum;
  /// How many batches there have been.
  Tensor batches = {};
};

/// Takes one more batch into account. This is the only place where running statistics change. `batch` holds the moments
/// of groups of `count` elements, with channels varying fastest. A `count` of 0 advances the counter alone.
void update_running_statistics(const RunningStatistics& running, const Moments& batch, int64_t count);

/// `astern::batch_norm`, with the counter that a module keeps.
Tensor batch_norm_tracking(const Tensor& input, const Tensor& weight, const Tensor& bias,
                           const RunningStatistics& running, bool training, double eps);

}  // namespace astern::ops
