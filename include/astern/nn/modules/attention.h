#pragma once

#include <cstdint>
#include <tuple>

#include "astern/nn/modules/linear.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The layer throws unless `embed_dim`, the width of queries and results, is a positive multiple of `num_heads`.
struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(int64_t embed_dim, int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads), kdim_(embed_dim), vdim_(embed_dim) {}

  ASTERN_ARG(int64_t, embed_dim);
  ASTERN_ARG(int64_t, num_heads);
  /// Applies to the attention weights.
  ASTERN_ARG(double, dropout) = 0;
  /// Whether the input and output projections have biases.
  ASTERN_ARG(bool, bias) = true;
  /// Whether to append a learnt source, and one of zeros.
  ASTERN_ARG(bool, add_bias_kv) = false;
  ASTERN_ARG(bool, add_zero_attn) = false;
  /// The widths of keys and values; by default the `embed_dim` that was given to the constructor.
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
  /// `[targets, sources]` or `[batch * heads, targets, sources]`, and is added to the scores; a bool one is true where
  /// attention is not allowed. A target with no source left gives NaN.
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {}, bool average_attn_weights = true);

  /// Draws the input projections and the learnt source anew, by Xavier's rule, and zeroes the biases.
  void _reset_parameters();
  void reset() override;

  MultiheadAttentionOptions options;
  int64_t head_dim = 0;             ///< `embed_dim / num_heads`.
  bool _qkv_same_embed_dim = true;  ///< Whether `kdim` and `vdim` are both `embed_dim`.
  Tensor in_proj_weight;            ///< The three projections, one below the other, if their widths are the same.
  Tensor q_proj_weight;             ///< Otherwise `[embed_dim, embed_dim]`. The form that is not used is undefined.
  Tensor k_proj_weight;             ///< Otherwise `[embed_dim, kdim]`.
  Tensor v_proj_weight;             ///< Otherwise `[embed_dim, vdim]`.
  Tensor in_proj_bias;              ///< `[3 * embed_dim]`, or undefined.
  Tensor bias_k;                    ///< The learnt source's key: `[1, 1, embed_dim]`, or undefined.
  Tensor bias_v;                    ///< Its value, likewise.
  Linear out_proj = nullptr;        ///< From `embed_dim` to `embed_dim`.
};
ASTERN_MODULE(MultiheadAttention);

namespace functional {

/// See `MultiheadAttention`. The tensors that it may lack may be undefined.
struct MultiheadAttentionForwardFuncOptions {
  MultiheadAttentionForwardFuncOptions(int64_t embed_dim_to_check, int64_t num_heads, Tensor in_proj_weight,
                                       Tensor in_proj_bias, Tensor bias_k, Tensor bias_v, bool add_zero_attn,
                                       double dropout_p, Tensor out_proj_weight, Tensor out_proj_bias);

  /// The width that the query must have.
  ASTERN_ARG(int64_t, embed_dim_to_check);
  /// These are the layer's options and parameters.
  ASTERN_ARG(int64_t, num_heads);
  ASTERN_ARG(Tensor, in_proj_weight);
  ASTERN_ARG(Tensor, in_proj_bias);
  ASTERN_ARG(Tensor, bias_k);
  ASTERN_ARG(Tensor, bias_v);
  ASTERN_ARG(bool, add_zero_attn);
  ASTERN_ARG(double, dropout_p);
  ASTERN_ARG(Tensor, out_proj_weight);
  ASTERN_ARG(Tensor, out_proj_bias);
  /// Whether `dropout_p` applies.
  ASTERN_ARG(bool, training) = true;
  /// These three are as the layer's `forward` takes them.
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
  /// Whether the weights that are returned are averaged over the heads.
  ASTERN_ARG(bool, average_attn_weights) = true;
};

/// What `MultiheadAttention` computes, with the same shapes. Without `need_weights`, the second tensor is undefined.
std::tuple<Tensor, Tensor> multi_head_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                        const MultiheadAttentionForwardFuncOptions& options);

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
