// Convolutions over 1, 2 or 3 spatial dimensions. The input is `[batch, channels, ...]`, where the batch may be left
// out. A list has a number for each spatial dimension, or one for all.
#pragma once

#include <concepts>
#include <string_view>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {
namespace detail {

/// Any string. Unlike a `std::string_view`, it cannot be made from `0` or `{0, 1}`, which are amounts of padding.
struct PaddingName {
  /// Borrows the characters, so it serves only as an argument.
  template <std::convertible_to<std::string_view> Text>
  PaddingName(const Text& text) : text(text) {}

  std::string_view text;  ///< Not owned.
};

}  // namespace detail

/// `weight` is `[out_channels, in_channels / groups, ...]`, and is not flipped. `bias` is `[out_channels]`.
Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);

/// `padding` is "valid" for none, or "same" to keep the sizes, which needs a stride of 1.
Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              detail::PaddingName padding, IntArrayRef dilation = 1, int64_t groups = 1);

/// A convolution's gradient with respect to its input. `weight` is `[in_channels, out_channels / groups, ...]`. With a
/// stride, several sizes convolve to the same one; `output_padding` is how much the result exceeds the smallest.
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);
Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);

/// Any of those. The input must have a batch.
Tensor convolution(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                   IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                   int64_t groups);

/// The windows of a 2-d convolution, as the columns of `[batch, channels * kernel elements, windows]`.
Tensor im2col(const Tensor& x, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride);
/// Adds such columns back into images.
Tensor col2im(const Tensor& x, IntArrayRef output_size, IntArrayRef kernel_size, IntArrayRef dilation,
              IntArrayRef padding, IntArrayRef stride);

}  // namespace astern
#pragma GCC visibility pop
