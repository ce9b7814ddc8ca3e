#include "astern/nn/modules/transformer.h"

#include <limits>
#include <utility>

#include "astern/nn/init.h"
#include "core/checked.h"
#include "engine/access.h"

namespace astern::nn {
namespace {

// Gives an encoder or a decoder a new clone of its options' norm, or none if they have none.
template <class Stack>
void clone_norm(Stack& stack) {
  if (stack.named_children().contains("norm")) stack.unregister_module("norm");
  stack.norm = stack.options.norm().is_empty() ? AnyModule() : stack.options.norm().clone();
  if (!stack.norm.is_empty()) stack.register_module("norm", stack.norm.ptr());
}

template <class Stack>
void register_stack(Stack& stack, const Module& layer) {
  const int64_t count = stack.options.num_layers();
  if (count < 0) fail("transformer: the number of layers must not be negative, but is {}", count);
  check_count("transformer", count, "layers", kMostLayers);
  stack.layers = stack.register_module("layers", ModuleList());
  for (int64_t i = 0; i < count; ++i) stack.layers->push_back(layer.clone());
  clone_norm(stack);
}

template <class Layer, class Stack>
void reset_stack(Stack& stack) {
  for (size_t i = 0; i < stack.layers->size(); ++i) stack.layers->template at<Layer>(i).reset_parameters();
  clone_norm(stack);
}

template <class Layer, class Stack, class... Rest>
Tensor run_stack(Stack& stack, Tensor x, const Rest&... rest) {
  for (size_t i = 0; i < stack.layers->size(); ++i) {
    x = detail::call_with_hooks(stack.layers->template at<Layer>(i), x, rest...);
  }
  return stack.norm.is_empty() ? x : stack.norm.forward(x);
}

template <class Stack, class StackOptions, class LayerOptions>
AnyModule stack_for(const TransformerOptions& options, const AnyModule& custom, int64_t num_layers) {
  if (!custom.is_empty()) return custom.clone();
  const LayerOptions layer = LayerOptions(options.d_model(), options.nhead())
                                 .dim_feedforward(options.dim_feedforward())
                                 .dropout(options.dropout())
                                 .activation(options.activation());
  const AnyModule norm(LayerNorm(LayerNormOptions({options.d_model()})));
  return AnyModule(Stack(StackOptions(layer, num_layers).norm(norm)));
}

}  // namespace

TransformerEncoderOptions::TransformerEncoderOptions(TransformerEncoderLayer encoder_layer, int64_t num_layers)
    : encoder_layer_(std::move(encoder_layer)), num_layers_(num_layers) {}

TransformerEncoderOptions::TransformerEncoderOptions(const TransformerEncoderLayerOptions& encoder_layer_options,
                                                     int64_t num_layers)
    : encoder_layer_(encoder_layer_options), num_layers_(num_layers) {}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderLayer encoder_layer, int64_t num_layers)
    : TransformerEncoderImpl(TransformerEncoderOptions(std::move(encoder_layer), num_layers)) {}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderOptions options) : options(std::move(options)) {
  TransformerEncoderImpl::reset();
}

void TransformerEncoderImpl::reset() { register_stack(*this, *options.encoder_layer()); }

void TransformerEncoderImpl::reset_parameters() { reset_stack<TransformerEncoderLayerImpl>(*this); }

Tensor TransformerEncoderImpl::forward(const Tensor& src, const Tensor& src_mask, const Tensor& src_key_padding_mask) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, src, src_mask, src_key_padding_mask);
  return run_stack<TransformerEncoderLayerImpl>(*this, src, src_mask, src_key_padding_mask);
}

TransformerDecoderOptions::TransformerDecoderOptions(TransformerDecoderLayer decoder_layer, int64_t num_layers)
    : decoder_layer_(std::move(decoder_layer)), num_layers_(num_layers) {}

TransformerDecoderOptions::TransformerDecoderOptions(const TransformerDecoderLayerOptions& decoder_layer_options,
                                                     int64_t num_layers)
    : decoder_layer_(decoder_layer_options), num_layers_(num_layers) {}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderLayer decoder_layer, int64_t num_layers)
    : TransformerDecoderImpl(TransformerDecoderOptions(std::move(decoder_layer), num_layers)) {}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderOptions options) : options(std::move(options)) {
  TransformerDecoderImpl::reset();
}

void TransformerDecoderImpl::reset() { register_stack(*this, *options.decoder_layer()); }

void TransformerDecoderImpl::reset_parameters() { reset_stack<TransformerDecoderLayerImpl>(*this); }

Tensor TransformerDecoderImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                       const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                       const Tensor& memory_key_padding_mask) {
  if (detail::owes_hooks(*this))
    return detail::call_with_hooks(*this, tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask,
                                   memory_key_padding_mask);
  return run_stack<TransformerDecoderLayerImpl>(*this, tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask,
                                                memory_key_padding_mask);
}

TransformerImpl::TransformerImpl(TransformerOptions options) : options(std::move(options)) { TransformerImpl::reset(); }

void TransformerImpl::reset() {
  encoder = stack_for<TransformerEncoder, TransformerEncoderOptions, TransformerEncoderLayerOptions>(
      options, options.custom_encoder(), options.num_encoder_layers());
  decoder = stack_for<TransformerDecoder, TransformerDecoderOptions, TransformerDecoderLayerOptions>(
      options, options.custom_decoder(), options.num_decoder_layers());
  register_module("encoder", encoder.ptr());
  register_module("decoder", decoder.ptr());
  reset_parameters();
}

void TransformerImpl::reset_parameters() {
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() > 1) init::xavier_uniform_(parameter);
  }
}

Tensor TransformerImpl::forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask, const Tensor& tgt_mask,
                                const Tensor& memory_mask, const Tensor& src_key_padding_mask,
                                const Tensor& tgt_key_padding_mask, const Tensor& memory_key_padding_mask) {
  if (detail::owes_hooks(*this))
    return detail::call_with_hooks(*this, src, tgt, src_mask, tgt_mask, memory_mask, src_key_padding_mask,
                                   tgt_key_padding_mask, memory_key_padding_mask);
  const auto fits = [&](const Tensor& x) {
    return engine::array_of(x, "Transformer").dim() == 3 && x.size(1) == src.size(1) && x.size(2) == options.d_model();
  };
  if (!fits(src) || !fits(tgt)) {
    fail("Transformer: src and tgt must be [steps, batch, {}] with one batch size, but have shapes {} and {}",
         options.d_model(), src.sizes(), tgt.sizes());
  }
  const Tensor memory = encoder.forward(src, src_mask, src_key_padding_mask);
  return decoder.forward(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask);
}

Tensor TransformerImpl::generate_square_subsequent_mask(int64_t size) {
  return full({size, size}, -std::numeric_limits<double>::infinity()).triu(1);
}

}  // namespace astern::nn
