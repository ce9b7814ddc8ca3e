// The arithmetic that all normalisation ops share, and its derivatives. Nothing here checks its arguments.
#pragma once

#include "ops/common/prelude.h"

namespace astern::ops {

/// Which elements are normalised together. Neither list of dimensions is empty.
struct Grouping {
  Dims sizes;   // The input's shape, with dimensions split or added as needed.
  Dims pooled;  // The dimensions of `sizes` over which statistics are taken.
  Dims shared;  // The dimensions of `sizes` along which the weight and the bias repeat.
};

struct Standardization {
  const char* node;
  Grouping grouping;
  MemoryFormat format;  // The result's memory format.
  double eps;
  bool centres = true;                  // If false, the mean is taken as 0, as in RMS normalisation.
  bool allows_constant_groups = false;  // Whether a constant group becomes 0, not NaN, when `eps` is 0.
};

/// Both tensors have one element for each group, or in a group norm perhaps for each of its channels. The variance is
/// the biased estimate.
struct Moments {
  Tensor mean;
  Tensor variance;
};

struct Standardized {
  Tensor result;
  Moments moments;  // These have no autograd history.
};

/// `(x - mean) / sqrt(variance + eps) * weight + bias`; `weight` and `bias` may be undefined. The moments are computed
/// from `x`, unless `given` holds some, which then count as constants.
Standardized standardize(const Standardization& how, const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const Moments& given = {});

}  // namespace astern::ops
