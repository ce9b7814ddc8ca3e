#include "ops/normalization/running_statistics.h"

#include "core/scoped_value.h"
#include "engine/fused.h"
#include "engine/thread_state.h"

namespace astern::ops {

void update_running_statistics(const RunningStatistics& running, const Moments& batch, int64_t count) {
  constexpr auto update = [](const Tensor& mean, const Tensor& variance, const Tensor& batches, const Tensor& new_mean,
                             const Tensor& new_variance, const Tensor& momentum, bool is_cumulative, int64_t count) {
    if (batches.defined()) batches.add_(1);
    if (count == 0) return;
    const Tensor share = is_cumulative ? batches.to(kFloat64).reciprocal() : momentum.to(kFloat64);
    const auto blend = [&](const Tensor& old, const Tensor& groups) {
      old.copy_(old.to(groups.dtype()) * (1 - share) + groups.reshape({-1, old.numel()}).mean(0).view_as(old) * share);
    };
    blend(mean, new_mean);
    blend(variance, new_variance * (static_cast<double>(count) / static_cast<double>(count - 1)));
  };
  if (!running.mean.defined() || thread_state().is_recomputing) return;
  const NoGradGuard no_grad;
  const ScopedValue no_packer(thread_state().packer, nullptr);  // A checkpoint's results do not depend on these.
  fused(update, written(running.mean), written(running.variance), written(running.batches), batch.mean, batch.variance,
        Scalar(running.momentum.value_or(0)), !running.momentum, count);
}

}  // namespace astern::ops
