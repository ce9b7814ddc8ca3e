#pragma once

#include <cstdint>
#include <tuple>

#include "astern/nn/modules/linear.h"

namespace astern::nn {

struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(int64_t embed_dim, int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads), kdim_(embed_dim), vdim_(embed_dim) {}

  ASTERN_ARG(int64_t, embed_dim);
  ASTERN_ARG(int64_t, num_heads);
  /// Applies to the attention weights.
  ASTERN_ARG(double, dropout) = 0;
  ASTERN_ARG(bool, bias) = true;
  /// Whether to append a learnt source, and one of zeros.
  ASTERN_ARG(bool, add_bias_kv) = false;
  ASTERN_ARG(bool, add_zero_attn) = false;
  /// The widths of keys and values.
  ASTERN_ARG(int64_t, kdim);
  ASTERN_ARG(int64_t, vdim);
};

/// Projects queries, keys and values, attends in `num_heads` parts of each, and projects the joined results.
class MultiheadAttentionImpl : public Cloneable<MultiheadAttentionImpl> {
 public:
  MultiheadAttentionImpl(int64_t embed_dim, int64_t num_heads)
      : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}
  explicit MultiheadAttentionImpl(const MultiheadAttentionOptions& options);

  /// Takes `[targets, batch, embed_dim]`, `[sources, batch, kdim]` and `[sources, batch, vdim]`. Gives a result of the
  /// query's shape, and if they are needed, weights of `[batch, targets, sources]` or `[batch, heads, targets,
  /// sources]`.
  ///
  /// `key_padding_mask` is bool, `[batch, sources]`, and true where a source is to be ignored. `attn_mask` is
  /// `[targets, sources]` or `[batch * heads, targets, sources]`, and is added to the scores. As in LibTorch and unlike
  /// in Python, that holds for a bool one too, and a target with no source left gives NaN.
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {}, bool average_attn_weights = true);

  /// Draws the input projections and the learnt source anew, by Xavier's rule, and zeroes the biases.
  void _reset_parameters();
  void reset() override;

  MultiheadAttentionOptions options;
  int64_t head_dim = 0;
  bool _qkv_same_embed_dim = true;
  Tensor in_proj_weight;  ///< The three projections, one below the other, if their widths are the same.
  Tensor q_proj_weight;   ///< These three otherwise.
  Tensor k_proj_weight;
  Tensor v_proj_weight;
  Tensor in_proj_bias;
  Tensor bias_k;  ///< The learnt source: two of `[1, 1, embed_dim]`.
  Tensor bias_v;
  Linear out_proj = nullptr;
};
ASTERN_MODULE(MultiheadAttention);

namespace functional {

/// See `MultiheadAttention`. The tensors that it may lack may be undefined.
struct MultiheadAttentionForwardFuncOptions {
  MultiheadAttentionForwardFuncOptions(int64_t embed_dim_to_check, int64_t num_heads, Tensor in_proj_weight,
                                       Tensor in_proj_bias, Tensor bias_k, Tensor bias_v, bool add_zero_attn,
                                       double dropout_p, Tensor out_proj_weight, Tensor out_proj_bias);

  ASTERN_ARG(int64_t, embed_dim_to_check);
  ASTERN_ARG(int64_t, num_heads);
  ASTERN_ARG(Tensor, in_proj_weight);
  ASTERN_ARG(Tensor, in_proj_bias);
  ASTERN_ARG(Tensor, bias_k);
  ASTERN_ARG(Tensor, bias_v);
  ASTERN_ARG(bool, add_zero_attn);
  ASTERN_ARG(double, dropout_p);
  ASTERN_ARG(Tensor, out_proj_weight);
  ASTERN_ARG(Tensor, out_proj_bias);
  ASTERN_ARG(bool, training) = true;
  ASTERN_ARG(Tensor, key_padding_mask);
  ASTERN_ARG(bool, need_weights) = true;
  ASTERN_ARG(Tensor, attn_mask);
  /// Whether the next three take the place of `in_proj_weight`.
  ASTERN_ARG(bool, use_separate_proj_weight) = false;
  ASTERN_ARG(Tensor, q_proj_weight);
  ASTERN_ARG(Tensor, k_proj_weight);
  ASTERN_ARG(Tensor, v_proj_weight);
  /// `[batch * heads, sources, head_dim]`, to use in place of the projected key or value.
  ASTERN_ARG(Tensor, static_k);
  ASTERN_ARG(Tensor, static_v);
  ASTERN_ARG(bool, average_attn_weights) = true;
};

std::tuple<Tensor, Tensor> multi_head_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                        const MultiheadAttentionForwardFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
