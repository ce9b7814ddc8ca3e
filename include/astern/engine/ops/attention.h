#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// `dropout(softmax(scale * query @ key.mT() + attn_mask)) @ value`, for a query of `[..., targets, width]`, a key of
/// `[..., sources, width]` and a value of `[..., sources, any]`, whose leading dimensions broadcast.
///
/// The mask broadcasts to `[..., targets, sources]`. A bool one is true where attention is allowed. `is_causal` stands
/// for the mask that allows target `i` the sources up to `i`. A target with no allowed source gives zeros. `scale` is
/// by default `1 / sqrt(width)`. With `enable_gqa`, the key and the value may have fewer heads (dimension -3), each of
/// which serves a run of the query's.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const optional<Tensor>& attn_mask = {}, double dropout_p = 0,
                                    bool is_causal = false, optional<double> scale = nullopt, bool enable_gqa = false);

}  // namespace astern
#pragma GCC visibility pop
