// The attention computation that `scaled_dot_product_attention` and multi-head attention share. Each of them applies
// its own rules for masks first.
#pragma once

#include "ops/common/prelude.h"

namespace astern::ops {

/// How the products of queries and keys are scaled, masked and dropped out. The tensors may be undefined, and broadcast
/// to the shape of those products.
struct ScoreOptions {
  double scale;
  Tensor added = {};       // An additive mask, in the queries' dtype.
  Tensor hidden = {};      // A bool mask. Where it is true, the score becomes minus infinity.
  bool is_causal = false;  // Whether a query is also masked from the keys at later positions.
  /// Whether a query whose scores are all minus infinity gets weights of 0, rather than NaN.
  bool allows_empty_rows = false;
  double dropout = 0;
};

struct AttentionResult {
  Tensor result;   // The weighted sums of the values, in a contiguous tensor.
  Tensor weights;  // The attention weights, after dropout.
};

/// `query`, `key` and `value` must have equal dtypes and leading dimensions, and compatible matrix shapes. They may
/// have any strides.
AttentionResult attend(const Tensor& query, const Tensor& key, const Tensor& value, const ScoreOptions& scoring);

}  // namespace astern::ops
