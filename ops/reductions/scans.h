// What other ops take from the scans.
#pragma once

#include "ops/common/prelude.h"

namespace astern::ops {

/// For each element of the floating-point `x`, the product of the others along `dim`. Nothing is divided, so zeros need
/// no special case, at any order of derivative.
Tensor product_of_others(const Tensor& x, int64_t dim);

}  // namespace astern::ops
