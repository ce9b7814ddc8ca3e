// Stacks of transformer layers. See those for shapes and masks.
#pragma once

#include <cstdint>

#include "astern/nn/modules/module_containers.h"
#include "astern/nn/modules/transformer_layer.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The layer to clone, or the options to make one from, and how many clones. All start with its values.
struct TransformerEncoderOptions {
  TransformerEncoderOptions(TransformerEncoderLayer encoder_layer, int64_t num_layers);
  TransformerEncoderOptions(const TransformerEncoderLayerOptions& encoder_layer_options, int64_t num_layers);

  ASTERN_ARG(TransformerEncoderLayer, encoder_layer);
  ASTERN_ARG(int64_t, num_layers);
  /// Applied to the last layer's result. By default there is none.
  ASTERN_ARG(AnyModule, norm);
};

/// Clones of one layer, and then a clone of `norm`, if there is one.
class TransformerEncoderImpl : public Cloneable<TransformerEncoderImpl> {
 public:
  TransformerEncoderImpl(TransformerEncoderLayer encoder_layer, int64_t num_layers);
  explicit TransformerEncoderImpl(TransformerEncoderOptions options);

  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {});

  /// Draws each layer's parameters anew, and clones `norm` again.
  void reset_parameters();
  void reset() override;

  TransformerEncoderOptions options;
  ModuleList layers = nullptr;  ///< In the order in which they run.
  AnyModule norm;               ///< May be empty.
};
ASTERN_MODULE(TransformerEncoder);

/// As `TransformerEncoderOptions`.
struct TransformerDecoderOptions {
  TransformerDecoderOptions(TransformerDecoderLayer decoder_layer, int64_t num_layers);
  TransformerDecoderOptions(const TransformerDecoderLayerOptions& decoder_layer_options, int64_t num_layers);

  ASTERN_ARG(TransformerDecoderLayer, decoder_layer);
  ASTERN_ARG(int64_t, num_layers);
  /// Applied to the last layer's result. By default there is none.
  ASTERN_ARG(AnyModule, norm);
};

/// Clones of one layer, and then a clone of `norm`, if there is one.
class TransformerDecoderImpl : public Cloneable<TransformerDecoderImpl> {
 public:
  TransformerDecoderImpl(TransformerDecoderLayer decoder_layer, int64_t num_layers);
  explicit TransformerDecoderImpl(TransformerDecoderOptions options);

  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});

  /// Draws each layer's parameters anew, and clones `norm` again.
  void reset_parameters();
  void reset() override;

  TransformerDecoderOptions options;
  ModuleList layers = nullptr;  ///< In the order in which they run.
  AnyModule norm;               ///< May be empty.
};
ASTERN_MODULE(TransformerDecoder);

/// The depth of each stack, and the options of all their layers; see `TransformerEncoderLayerOptions`.
struct TransformerOptions {
  TransformerOptions() = default;
  TransformerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}
  TransformerOptions(int64_t d_model, int64_t nhead, int64_t num_encoder_layers, int64_t num_decoder_layers)
      : d_model_(d_model),
        nhead_(nhead),
        num_encoder_layers_(num_encoder_layers),
        num_decoder_layers_(num_decoder_layers) {}

  ASTERN_ARG(int64_t, d_model) = 512;
  ASTERN_ARG(int64_t, nhead) = 8;
  ASTERN_ARG(int64_t, num_encoder_layers) = 6;
  ASTERN_ARG(int64_t, num_decoder_layers) = 6;
  ASTERN_ARG(int64_t, dim_feedforward) = 2048;
  ASTERN_ARG(double, dropout) = 0.1;
  ASTERN_ARG(activation_t, activation) = kReLU;
  /// Modules to clone in place of the usual stacks. Their `forward`s take the same arguments.
  ASTERN_ARG(AnyModule, custom_encoder);
  ASTERN_ARG(AnyModule, custom_decoder);
};

/// An encoder of `src`, and a decoder of `tgt` that attends to its result. Each ends in a `LayerNorm`.
class TransformerImpl : public Cloneable<TransformerImpl> {
 public:
  explicit TransformerImpl(TransformerOptions options);

  Tensor forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask = {}, const Tensor& tgt_mask = {},
                 const Tensor& memory_mask = {}, const Tensor& src_key_padding_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});

  /// The square mask that hides later steps: minus infinity above the diagonal, and 0 elsewhere.
  static Tensor generate_square_subsequent_mask(int64_t size);

  /// Draws every parameter of two or more dimensions anew, by Xavier's rule.
  void reset_parameters();
  void reset() override;

  TransformerOptions options;
  AnyModule encoder;  ///< A `TransformerEncoder`, or the clone of `custom_encoder`.
  AnyModule decoder;  ///< A `TransformerDecoder`, or the clone of `custom_decoder`.
};
ASTERN_MODULE(Transformer);

}  // namespace astern::nn
#pragma GCC visibility pop
