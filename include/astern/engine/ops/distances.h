// How alike two vectors are. The two tensors broadcast.
#pragma once

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// The cosine of the angle between vectors along `dim`. A length below `eps` counts as `eps`.
Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim = 1, double eps = 1e-8);

/// The `p`-norm of `x1 - x2 + eps`, along the last dimension.
Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p = 2, double eps = 1e-6, bool keepdim = false);

}  // namespace astern
#pragma GCC visibility pop
