#include "astern/engine/ops/attention.h"

#include <cmath>

#include "core/check.h"
#include "engine/creation.h"
#include "ops/attention/attention_core.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"

namespace astern {

using namespace ops;

namespace {

constexpr std::string_view kOp = "scaled_dot_product_attention";

IntArrayRef leading_sizes(const Tensor& x) { return x.sizes().slice(0, x.dim() - 2); }

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  check_floating(kOp, query);
  if (array_of(key, kOp).dtype() != query.dtype() || array_of(value, kOp).dtype() != query.dtype()) {
    fail("{}: the query, key and value must have one dtype, but have {}, {} and {}", kOp, query.dtype(), key.dtype(),
         value.dtype());
  }
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("{}: expected [..., targets, width], [..., sources, width] and [..., sources, any], but got {}, {} and {}",
         kOp, query.sizes(), key.sizes(), value.sizes());
  }
}

// The key or the value, with a head for each of the query's.
Tensor with_heads_of(const Tensor& query, const Tensor& x) {
  if (query.dim() < 3 || x.dim() < 3 || x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
    fail("{}: with enable_gqa, the heads (dimension -3) of shape {} must divide those of the query, {}", kOp, x.sizes(),
         query.sizes());
  }
  const int64_t repeats = query.size(-3) / x.size(-3);
  return repeats == 1 || x.size(-3) == 1 ? x : x.repeat_interleave(repeats, -3);
}

Dims with_matrix(IntArrayRef leading, int64_t rows, int64_t columns) {
  Dims sizes = leading;
  sizes.append({rows, columns});
  return sizes;
}

Tensor expanded(const Tensor& x, IntArrayRef leading) {
  return leading_sizes(x) == leading ? x : x.expand(with_matrix(leading, x.size(-2), x.size(-1)));
}

// The mask for scores of these sizes, as bools or in their dtype.
Tensor checked_mask(const Tensor& mask, IntArrayRef sizes, Dtype dtype) {
  if (!broadcasts_to(mask.sizes(), sizes)) {
    fail("{}: a mask of shape {} does not broadcast to the scores, of shape {}", kOp, mask.sizes(), sizes);
  }
  if (mask.dtype() != dtype && mask.dtype() != kFloat32 && mask.dtype() != kBool)
    fail("{}: the mask must be bool, float32 or {}, but is {}", kOp, dtype, mask.dtype());
  return converted_mask(mask, dtype);
}

// In these cases LibTorch runs one kernel, whose result has the query's order in memory. Callers rely on that to merge
// the heads with `view`.
bool follows_query(const Tensor& query, const Tensor& key, const Tensor& value, const ScoreOptions& scoring) {
  return (query.dim() == 3 || query.dim() == 4) && scoring.dropout == 0 && !scoring.mask.requires_grad() &&
         key.sizes() == value.sizes() && key.dim() == query.dim() && key.numel() > 0 &&
         (query.dim() == 3 || key.size(0) == query.size(0)) && query.stride(-1) == 1 && key.stride(-1) == 1 &&
         value.stride(-1) == 1;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const optional<Tensor>& attn_mask, double dropout_p, bool is_causal,
                                    optional<double> scale, bool enable_gqa) {
  if (const Caster cast{"scaled_dot_product_attention", query})
    return scaled_dot_product_attention(cast(query), cast(key), cast(value), cast(attn_mask), dropout_p, is_causal,
                                        scale, enable_gqa);
  check_operands(query, key, value);
  if (!(dropout_p >= 0 && dropout_p <= 1)) fail("{}: dropout_p must be between 0 and 1, but is {}", kOp, dropout_p);
  const Tensor keys = enable_gqa ? with_heads_of(query, key) : key;
  const Tensor values = enable_gqa ? with_heads_of(query, value) : value;
  const Dims leading =
      broadcast_sizes(broadcast_sizes(leading_sizes(query), leading_sizes(keys), kOp), leading_sizes(values), kOp);
  const Dims scores = with_matrix(leading, query.size(-2), key.size(-2));
  checked_numel(scores, kOp);

  ScoreOptions scoring{.scale = scale.value_or(1 / std::sqrt(std::max<int64_t>(query.size(-1), 1))),
                       .true_allows = true,
                       .is_causal = is_causal,
                       .allows_empty_rows = true,
                       .dropout = dropout_p};
  if (attn_mask && attn_mask->defined()) {
    if (is_causal) fail("{}: is_causal stands for a mask, so attn_mask must be absent", kOp);
    scoring.mask = checked_mask(*attn_mask, scores, query.dtype());
  }
  const Dims sizes = with_matrix(leading, query.size(-2), value.size(-1));
  const bool is_like_query = query.sizes() == sizes && follows_query(query, key, value, scoring);
  return attend({expanded(query, leading), expanded(keys, leading), expanded(values, leading)}, scoring,
                is_like_query ? layout_like(kOp, array_of(query)) : Layout::contiguous(sizes));
}

}  // namespace astern
