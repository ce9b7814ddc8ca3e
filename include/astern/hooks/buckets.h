// One hook for many leaves, as data parallelism needs.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "astern/hooks/hooks.h"

#pragma GCC visibility push(default)
namespace astern {

/// Calls `hook` a few times in each backward pass that accumulates into some of `leaves`, each time with a bucket of
/// those whose `.grad` is now complete. Leaves fill the buckets in the order in which the pass reaches them. A bucket
/// ends once its leaves hold `bucket_bytes`, or at the last leaf that the pass reaches, and after that leaf's own
/// post-accumulate-grad hooks. A leaf that is reached may still have an undefined `.grad`.
///
/// It is an ordinary hook, but only the end of a bucket interrupts a compiled graph. `gradient_accumulation` counts as
/// one pass. A hook that is registered during a pass first runs in the next.
///
/// Throws unless the tensors are distinct leaves, and `bucket_bytes` is positive. They need not require grad yet, and
/// are not kept alive.
HookHandle register_bucket_hook(TensorList leaves, int64_t bucket_bytes, std::function<void(const GradBucket&)> hook,
                                std::string name = {});

}  // namespace astern
#pragma GCC visibility pop
