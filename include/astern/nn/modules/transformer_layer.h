// The layers of a transformer. Each block's result passes dropout, is added to its input, and is normalised. Sequences
// are `[steps, batch, d_model]`, and masks are as `MultiheadAttention` takes them.
#pragma once

#include <cstdint>
#include <functional>
#include <variant>

#include "astern/nn/modules/attention.h"
#include "astern/nn/modules/dropout.h"
#include "astern/nn/modules/normalization.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// What comes between the perceptron's two layers. An empty function makes `forward` throw.
using activation_t = std::variant<enumtype::kReLU, enumtype::kGELU, std::function<Tensor(const Tensor&)>>;

/// `d_model` is the width of each step, and must be a multiple of `nhead`, the number of attention heads.
struct TransformerEncoderLayerOptions {
  TransformerEncoderLayerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}

  ASTERN_ARG(int64_t, d_model);
  ASTERN_ARG(int64_t, nhead);
  /// The width within the perceptron.
  ASTERN_ARG(int64_t, dim_feedforward) = 2048;
  /// The probability for the attention weights, within the perceptron, and after each block.
  ASTERN_ARG(double, dropout) = 0.1;

  ASTERN_ARG(activation_t, activation) = kReLU;
};

/// As `TransformerEncoderLayerOptions`.
struct TransformerDecoderLayerOptions {
  TransformerDecoderLayerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}

  ASTERN_ARG(int64_t, d_model);
  ASTERN_ARG(int64_t, nhead);
  /// The width within the perceptron.
  ASTERN_ARG(int64_t, dim_feedforward) = 2048;
  /// The probability for the attention weights, within the perceptron, and after each block.
  ASTERN_ARG(double, dropout) = 0.1;

  ASTERN_ARG(activation_t, activation) = kReLU;
};

/// Self-attention, then a perceptron of two layers.
class TransformerEncoderLayerImpl : public Cloneable<TransformerEncoderLayerImpl> {
 public:
  TransformerEncoderLayerImpl(int64_t d_model, int64_t nhead)
      : TransformerEncoderLayerImpl(TransformerEncoderLayerOptions(d_model, nhead)) {}
  explicit TransformerEncoderLayerImpl(TransformerEncoderLayerOptions options);

  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {});

  /// Each part's own.
  void reset_parameters();
  void reset() override;

  TransformerEncoderLayerOptions options;
  MultiheadAttention self_attn = nullptr;          ///< The first block.
  Linear linear1 = nullptr, linear2 = nullptr;     ///< To `dim_feedforward`, and back.
  LayerNorm norm1 = nullptr, norm2 = nullptr;      ///< One for each block, in order.
  Dropout dropout = nullptr;                       ///< Within the perceptron.
  Dropout dropout1 = nullptr, dropout2 = nullptr;  ///< On each block's result, in order.
};
ASTERN_MODULE(TransformerEncoderLayer);

/// Self-attention, attention to the encoder's result `memory`, then a perceptron of two layers.
class TransformerDecoderLayerImpl : public Cloneable<TransformerDecoderLayerImpl> {
 public:
  TransformerDecoderLayerImpl(int64_t d_model, int64_t nhead)
      : TransformerDecoderLayerImpl(TransformerDecoderLayerOptions(d_model, nhead)) {}
  explicit TransformerDecoderLayerImpl(TransformerDecoderLayerOptions options);

  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});

  /// Each part's own.
  void reset_parameters();
  void reset() override;

  TransformerDecoderLayerOptions options;
  MultiheadAttention self_attn = nullptr, multihead_attn = nullptr;    ///< The second attends to `memory`.
  Linear linear1 = nullptr, linear2 = nullptr;                         ///< To `dim_feedforward`, and back.
  LayerNorm norm1 = nullptr, norm2 = nullptr, norm3 = nullptr;         ///< One for each block, in order.
  Dropout dropout = nullptr;                                           ///< Within the perceptron.
  Dropout dropout1 = nullptr, dropout2 = nullptr, dropout3 = nullptr;  ///< On each block's result, in order.
};
ASTERN_MODULE(TransformerDecoderLayer);

}  // namespace astern::nn
#pragma GCC visibility pop
