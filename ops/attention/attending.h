// Attention itself, for `scaled_dot_product_attention` and for multi-head attention, whose rules for masks differ.
#pragma once

#include "ops/common/vocabulary.h"

namespace astern::ops {

/// What happens to the products of queries and keys. The tensors may be undefined, and broadcast to those products.
struct Scoring {
  double scale;
  Tensor added = {};       // Of the queries' dtype.
  Tensor hidden = {};      // Bool: the scores that become minus infinity.
  bool is_causal = false;  // So do those of a source that comes after its target.
  /// Whether a target whose scores are all minus infinity gets weights of 0, rather than NaN.
  bool allows_empty_rows = false;
  double dropout = 0;
};

struct Attended {
  Tensor result;   // Contiguous.
  Tensor weights;  // After dropout.
};

/// The three have equal dtypes and leading dimensions, and shapes that fit. They may have any strides.
Attended attend(const Tensor& query, const Tensor& key, const Tensor& value, const Scoring& scoring);

}  // namespace astern::ops
