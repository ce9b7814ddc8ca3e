// The attention computation that `scaled_dot_product_attention` and multi-head attention share. Each of them applies
// its own rules for masks first.
#pragma once

#include "ops/common/prelude.h"

namespace astern::ops {

/// How the products of queries and keys are scaled, masked and dropped out. The tensors may be undefined, and broadcast
/// to the shape of those products.
struct ScoreOptions {
  double scale;
  Tensor mask = {};          // It is added if it has the queries' dtype. A bool one adds 0 or minus infinity.
  bool true_allows = false;  // Whether a bool mask adds 0 where it is true, or where it is false.
  Tensor hidden = {};        // Another bool mask. Where it is true, the score becomes minus infinity.
  bool is_causal = false;    // Whether a query is also masked from the keys at later positions.
  /// Whether a query whose scores are all minus infinity gets weights of 0, rather than NaN.
  bool allows_empty_rows = false;
  double dropout = 0;
};

/// A bool mask as it is, and any other in that dtype.
Tensor converted_mask(const Tensor& mask, Dtype dtype);

/// `query`, `key` and `value` must have equal dtypes and leading dimensions, and compatible matrix shapes. They may
/// have any strides.
struct AttentionInputs {
  Tensor query, key, value;
};

/// The weighted sums of the values, in the dense layout given. On the CPU the weights are never held all at once,
/// unless the mask needs a gradient, or a backward pass records a graph.
Tensor attend(const AttentionInputs& inputs, const ScoreOptions& scoring, const Layout& layout);

struct AttentionResult {
  Tensor result;   // The weighted sums of the values, in a contiguous tensor.
  Tensor weights;  // The attention weights, after dropout.
};

AttentionResult attend_with_weights(const AttentionInputs& inputs, const ScoreOptions& scoring);

}  // namespace astern::ops
