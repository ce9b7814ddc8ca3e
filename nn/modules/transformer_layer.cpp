#include "astern/nn/modules/transformer_layer.h"

#include <utility>

#include "astern/engine/ops/activations.h"
#include "core/check.h"

namespace astern::nn {
namespace {

template <class Options>
MultiheadAttention attention_for(const Options& options) {
  return MultiheadAttention(MultiheadAttentionOptions(options.d_model(), options.nhead()).dropout(options.dropout()));
}

LayerNorm norm_for(int64_t width) { return LayerNorm(LayerNormOptions({width})); }

// Registers the parts that both kinds of layer have, which come after their attention.
template <class Layer>
void register_perceptron(Layer& layer) {
  const int64_t width = layer.options.d_model(), inner = layer.options.dim_feedforward();
  layer.linear1 = layer.register_module("linear1", Linear(width, inner));
  layer.dropout = layer.register_module("dropout", Dropout(layer.options.dropout()));
  layer.linear2 = layer.register_module("linear2", Linear(inner, width));
}

Tensor activate(const activation_t& activation, const Tensor& x) {
  if (std::holds_alternative<enumtype::kReLU>(activation)) return relu(x);
  if (std::holds_alternative<enumtype::kGELU>(activation)) return gelu(x);
  const auto& function = std::get<std::function<Tensor(const Tensor&)>>(activation);
  if (!function) fail("transformer layer: the activation is an empty function");
  return function(x);
}

template <class Layer>
Tensor perceptron(Layer& layer, const Tensor& x) {
  return layer.linear2(layer.dropout(activate(layer.options.activation(), layer.linear1(x))));
}

Tensor attend(MultiheadAttention& attention, const Tensor& x, const Tensor& sources, const Tensor& mask,
              const Tensor& padding_mask) {
  return std::get<0>(attention(x, sources, sources, padding_mask, /*need_weights=*/false, mask));
}

}  // namespace

TransformerEncoderLayerImpl::TransformerEncoderLayerImpl(TransformerEncoderLayerOptions options)
    : options(std::move(options)) {
  TransformerEncoderLayerImpl::reset();
}

void TransformerEncoderLayerImpl::reset() {
  self_attn = register_module("self_attn", attention_for(options));
  register_perceptron(*this);
  norm1 = register_module("norm1", norm_for(options.d_model()));
  norm2 = register_module("norm2", norm_for(options.d_model()));
  dropout1 = register_module("dropout1", Dropout(options.dropout()));
  dropout2 = register_module("dropout2", Dropout(options.dropout()));
}

void TransformerEncoderLayerImpl::reset_parameters() {
  self_attn->_reset_parameters();
  for (Linear* part : {&linear1, &linear2}) (*part)->reset_parameters();
  for (LayerNorm* part : {&norm1, &norm2}) (*part)->reset_parameters();
}

Tensor TransformerEncoderLayerImpl::forward(const Tensor& src, const Tensor& src_mask,
                                            const Tensor& src_key_padding_mask) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, src, src_mask, src_key_padding_mask);
  const Tensor x = norm1(src + dropout1(attend(self_attn, src, src, src_mask, src_key_padding_mask)));
  return norm2(x + dropout2(perceptron(*this, x)));
}

TransformerDecoderLayerImpl::TransformerDecoderLayerImpl(TransformerDecoderLayerOptions options)
    : options(std::move(options)) {
  TransformerDecoderLayerImpl::reset();
}

void TransformerDecoderLayerImpl::reset() {
  self_attn = register_module("self_attn", attention_for(options));
  multihead_attn = register_module("multihead_attn", attention_for(options));
  register_perceptron(*this);
  norm1 = register_module("norm1", norm_for(options.d_model()));
  norm2 = register_module("norm2", norm_for(options.d_model()));
  norm3 = register_module("norm3", norm_for(options.d_model()));
  dropout1 = register_module("dropout1", Dropout(options.dropout()));
  dropout2 = register_module("dropout2", Dropout(options.dropout()));
  dropout3 = register_module("dropout3", Dropout(options.dropout()));
}

void TransformerDecoderLayerImpl::reset_parameters() {
  for (MultiheadAttention* part : {&self_attn, &multihead_attn}) (*part)->_reset_parameters();
  for (Linear* part : {&linear1, &linear2}) (*part)->reset_parameters();
  for (LayerNorm* part : {&norm1, &norm2, &norm3}) (*part)->reset_parameters();
}

Tensor TransformerDecoderLayerImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                            const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                            const Tensor& memory_key_padding_mask) {
  if (detail::owes_hooks(*this))
    return detail::call_with_hooks(*this, tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask,
                                   memory_key_padding_mask);
  Tensor x = norm1(tgt + dropout1(attend(self_attn, tgt, tgt, tgt_mask, tgt_key_padding_mask)));
  x = norm2(x + dropout2(attend(multihead_attn, x, memory, memory_mask, memory_key_padding_mask)));
  return norm3(x + dropout3(perceptron(*this, x)));
}

}  // namespace astern::nn
