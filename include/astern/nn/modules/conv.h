// Convolutional layers. What they compute is described in astern/engine/ops/convolution.h.
#pragma once

#include <iosfwd>
#include <variant>

#include "astern/nn/arg.h"
#include "astern/nn/expanding_array.h"
#include "astern/nn/module.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {
namespace detail {

using conv_padding_mode_t =
    std::variant<enumtype::kZeros, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;
template <size_t D>
using conv_padding_t = std::variant<ExpandingArray<D>, enumtype::kValid, enumtype::kSame>;

}  // namespace detail

// The options that every convolution has.
#define ASTERN_CONV_STEPS                      \
  ASTERN_ARG(ExpandingArray<D>, stride) = 1;   \
  ASTERN_ARG(ExpandingArray<D>, dilation) = 1; \
  ASTERN_ARG(int64_t, groups) = 1

// Padding that may be named.
#define ASTERN_CONV_PADDING                                                 \
 public:                                                                    \
  using padding_t = ::astern::nn::detail::conv_padding_t<D>;                \
  auto padding(std::initializer_list<int64_t> amounts) -> decltype(*this) { \
    return padding(ExpandingArray<D>(amounts));                             \
  }                                                                         \
  ASTERN_ARG(padding_t, padding) = 0

// Those that every layer has.
#define ASTERN_CONV_LAYER(Options)                                                           \
 public:                                                                                     \
  using padding_mode_t = ::astern::nn::detail::conv_padding_mode_t;                          \
  Options(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size)          \
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {} \
  ASTERN_ARG(int64_t, in_channels);                                                          \
  ASTERN_ARG(int64_t, out_channels);                                                         \
  ASTERN_ARG(ExpandingArray<D>, kernel_size);                                                \
  ASTERN_ARG(bool, bias) = true;                                                             \
  ASTERN_ARG(padding_mode_t, padding_mode) = kZeros;                                         \
  ASTERN_CONV_STEPS

/// Both numbers of channels must be positive multiples of `groups`. `padding` is the amount on each side, `kValid` for
/// none, or `kSame` to keep the sizes, which needs a stride of 1. `padding_mode` says what fills it.
template <size_t D>
struct ConvOptions {
  ASTERN_CONV_LAYER(ConvOptions);
  ASTERN_CONV_PADDING;
};

/// As `ConvOptions`, but its `padding_mode` must stay `kZeros`.
template <size_t D>
struct ConvTransposeOptions {
  ASTERN_CONV_LAYER(ConvTransposeOptions);
  /// How much is cut from each side of the result.
  ASTERN_ARG(ExpandingArray<D>, padding) = 0;
  /// How much is added to the end of each spatial dimension of the result.
  ASTERN_ARG(ExpandingArray<D>, output_padding) = 0;
};

namespace detail {

/// Either of those, as a layer keeps it.
template <size_t D>
struct ConvNdOptions {
  ASTERN_CONV_LAYER(ConvNdOptions);
  ASTERN_CONV_PADDING;
  ASTERN_ARG(bool, transposed) = false;
  ASTERN_ARG(ExpandingArray<D>, output_padding) = 0;
};

}  // namespace detail

/// The base of the layers. They map `[batch, in_channels, ...]` to `[batch, out_channels, ...]`, with `D` spatial
/// dimensions; the batch may be left out. Construction throws on bad channels, groups, kernel size or dilation.
template <size_t D, class Derived>
class ConvNdImpl : public Cloneable<Derived> {
 public:
  explicit ConvNdImpl(const detail::ConvNdOptions<D>& options);

  /// Draws the parameters anew, uniformly within `1 / sqrt(weight[0].numel())` of zero.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  detail::ConvNdOptions<D> options;
  Tensor weight;  ///< `[out_channels, in_channels / groups, kernel_size...]`; transposed, with in and out exchanged.
  Tensor bias;    ///< `[out_channels]`, or undefined.
};

namespace functional {

/// As `ConvOptions`, but it pads only with zeros. `bias` is `[out_channels]`, or undefined.
template <size_t D>
struct ConvFuncOptions {
  ASTERN_ARG(Tensor, bias);
  ASTERN_CONV_STEPS;
  ASTERN_CONV_PADDING;
};

/// As `ConvTransposeOptions`. `bias` is `[out_channels]`, or undefined.
template <size_t D>
struct ConvTransposeFuncOptions {
  ASTERN_ARG(Tensor, bias);
  ASTERN_CONV_STEPS;
  /// How much is cut from each side of the result.
  ASTERN_ARG(ExpandingArray<D>, padding) = 0;
  /// How much is added to the end of each spatial dimension of the result.
  ASTERN_ARG(ExpandingArray<D>, output_padding) = 0;
};

}  // namespace functional

// Declares `Conv2d`, `ConvTranspose2d`, their options and their functional forms, and so on. A transposed layer's
// `output_size`, with or without the batch and the channels, takes the place of its `output_padding`.
#define ASTERN_CONVOLUTIONS(D)                                                                             \
  using Conv##D##dOptions = ConvOptions<D>;                                                                \
  class Conv##D##dImpl : public ConvNdImpl<D, Conv##D##dImpl> {                                            \
   public:                                                                                                 \
    Conv##D##dImpl(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size);              \
    explicit Conv##D##dImpl(const Conv##D##dOptions& options);                                             \
    Tensor forward(const Tensor& input);                                                                   \
  };                                                                                                       \
  ASTERN_MODULE(Conv##D##d);                                                                               \
                                                                                                           \
  using ConvTranspose##D##dOptions = ConvTransposeOptions<D>;                                              \
  class ConvTranspose##D##dImpl : public ConvNdImpl<D, ConvTranspose##D##dImpl> {                          \
   public:                                                                                                 \
    ConvTranspose##D##dImpl(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size);     \
    explicit ConvTranspose##D##dImpl(const ConvTranspose##D##dOptions& options);                           \
    Tensor forward(const Tensor& input, const optional<IntArrayRef>& output_size = nullopt);               \
  };                                                                                                       \
  ASTERN_MODULE(ConvTranspose##D##d);                                                                      \
                                                                                                           \
  namespace functional {                                                                                   \
  using Conv##D##dFuncOptions = ConvFuncOptions<D>;                                                        \
  using ConvTranspose##D##dFuncOptions = ConvTransposeFuncOptions<D>;                                      \
  Tensor conv##D##d(const Tensor& input, const Tensor& weight, const Conv##D##dFuncOptions& options = {}); \
  Tensor conv_transpose##D##d(const Tensor& input, const Tensor& weight,                                   \
                              const ConvTranspose##D##dFuncOptions& options = {});                         \
  }

ASTERN_CONVOLUTIONS(1)
ASTERN_CONVOLUTIONS(2)
ASTERN_CONVOLUTIONS(3)

}  // namespace astern::nn
#pragma GCC visibility pop

#undef ASTERN_CONVOLUTIONS
#undef ASTERN_CONV_LAYER
#undef ASTERN_CONV_PADDING
#undef ASTERN_CONV_STEPS
