// `fused` for ops with several results, or with formulas whose tensors keep their own dtypes.
#pragma once

#include <vector>

#include "engine/fused.h"
#include "ops/common/prelude.h"

namespace astern::ops {

/// As `fused_value`, for a body that returns a vector. The results have no history, and may be undefined.
template <class Body, class... Added>
std::vector<Tensor> fused_values(Body body, const Added&... needs) {
  const NoGradGuard no_grad;
  return fused(body, needs...);
}

/// Wraps `Formula` for use in `wrt`, so that it runs through `fused`. The op must have one result.
template <class Formula>
constexpr auto fused_formula(Formula /*formula*/) {
  return [](const Tensor& grad, const auto&... needs) -> Tensor { return fused(Formula(), grad, needs...); };
}

}  // namespace astern::ops
