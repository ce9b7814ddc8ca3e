// The arithmetic that all normalisation ops share, and its derivatives. Nothing here checks its arguments.
#pragma once

#include "ops/common/vocabulary.h"

namespace astern::ops {

/// Which elements are normalised together. Neither list of dimensions is empty.
struct Grouping {
  Dims sizes;   // The input's shape, with dimensions split or added as needed.
  Dims pooled;  // The dimensions of `sizes` over which statistics are taken.
  Dims shared;  // Those along which the weight and the bias repeat.
};

struct Standardization {
  const char* node;
  Grouping grouping;
  MemoryFormat format;  // Of the result.
  double eps;
  bool centres = true;                  // If not, the mean counts as 0.
  bool allows_constant_groups = false;  // With an `eps` of 0, such a group is then normalised to 0 rather than NaN.
};

/// They have one element for each group. The variance is the biased one.
struct Moments {
  Tensor mean;
  Tensor variance;
};

struct Standardized {
  Tensor result;
  Moments moments;  // With no history.
};

/// `(x - mean) / sqrt(variance + eps) * weight + bias`; the last two may be undefined. The moments are `x`'s own,
/// unless some are `given`, which count as constants.
Standardized standardize(const Standardization& how, const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const Moments& given = {});

}  // namespace astern::ops
