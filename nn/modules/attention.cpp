#include "astern/nn/modules/attention.h"

#include "astern/nn/init.h"
#include "core/check.h"
#include "core/layout.h"

namespace astern::nn {

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& options)
    : Cloneable("torch::nn::MultiheadAttention"), options(options) {
  MultiheadAttentionImpl::reset();
}

void MultiheadAttentionImpl::reset() {
  const int64_t width = options.embed_dim(), heads = options.num_heads();
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail("MultiheadAttention: cannot divide an embed_dim of {} into {} heads", width, heads);
  }
  // These checks also bound `width`, so that tripling it below cannot overflow.
  for (const int64_t inputs : {width, options.kdim(), options.vdim()})
    checked_numel({width, inputs}, "MultiheadAttention");
  head_dim = width / heads;
  _qkv_same_embed_dim = options.kdim() == width && options.vdim() == width;
  const auto add = [&](const char* name, bool is_present, IntArrayRef sizes) {
    return register_parameter(name, is_present ? empty(sizes) : Tensor());
  };
  in_proj_weight = add("in_proj_weight", _qkv_same_embed_dim, {3 * width, width});
  q_proj_weight = add("q_proj_weight", !_qkv_same_embed_dim, {width, width});
  k_proj_weight = add("k_proj_weight", !_qkv_same_embed_dim, {width, options.kdim()});
  v_proj_weight = add("v_proj_weight", !_qkv_same_embed_dim, {width, options.vdim()});
  in_proj_bias = add("in_proj_bias", options.bias(), {3 * width});
  bias_k = add("bias_k", options.add_bias_kv(), {1, 1, width});
  bias_v = add("bias_v", options.add_bias_kv(), {1, 1, width});
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  _reset_parameters();
}

void MultiheadAttentionImpl::_reset_parameters() {
  for (const Tensor& weight : {in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight}) {
    if (weight.defined()) init::xavier_uniform_(weight);
  }
  for (const Tensor& bias : {in_proj_bias, out_proj->bias}) {
    if (bias.defined()) init::zeros_(bias);
  }
  for (const Tensor& source : {bias_k, bias_v}) {
    if (source.defined()) init::xavier_normal_(source);
  }
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                           const Tensor& key_padding_mask, bool need_weights,
                                                           const Tensor& attn_mask, bool average_attn_weights) {
  if (detail::owes_hooks(*this))
    return detail::call_with_hooks(*this, query, key, value, key_padding_mask, need_weights, attn_mask,
                                   average_attn_weights);
  functional::MultiheadAttentionForwardFuncOptions call(options.embed_dim(), options.num_heads(), in_proj_weight,
                                                        in_proj_bias, bias_k, bias_v, options.add_zero_attn(),
                                                        options.dropout(), out_proj->weight, out_proj->bias);
  call.training(is_training())
      .key_padding_mask(key_padding_mask)
      .need_weights(need_weights)
      .attn_mask(attn_mask)
      .average_attn_weights(average_attn_weights)
      .use_separate_proj_weight(!_qkv_same_embed_dim)
      .q_proj_weight(q_proj_weight)
      .k_proj_weight(k_proj_weight)
      .v_proj_weight(v_proj_weight);
  return functional::multi_head_attention_forward(query, key, value, call);
}

}  // namespace astern::nn
