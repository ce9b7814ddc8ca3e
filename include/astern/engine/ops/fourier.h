// Discrete Fourier transforms, of any length.
#pragma once

#include <string_view>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {
namespace fft {

/// Along one dimension, which is first cropped or padded with zeros to `n`. `norm` says which direction is divided by
/// `n`: "backward", the default; "forward"; or "ortho", for both by its root.
Tensor fft(const Tensor& x, optional<int64_t> n = nullopt, int64_t dim = -1, optional<std::string_view> norm = nullopt);
Tensor ifft(const Tensor& x, optional<int64_t> n = nullopt, int64_t dim = -1,
            optional<std::string_view> norm = nullopt);
/// The first `n / 2 + 1` terms for a real signal, and the `n` real values for such terms. By default that `n` is even.
Tensor rfft(const Tensor& x, optional<int64_t> n = nullopt, int64_t dim = -1,
            optional<std::string_view> norm = nullopt);
Tensor irfft(const Tensor& x, optional<int64_t> n = nullopt, int64_t dim = -1,
             optional<std::string_view> norm = nullopt);

/// The same along several dimensions, of which only the last is halved. `s` has their lengths, or -1 to keep one. With
/// no `dim`, they are the last that `s` covers, or all.
Tensor fftn(const Tensor& x, OptionalIntArrayRef s = nullopt, OptionalIntArrayRef dim = nullopt,
            optional<std::string_view> norm = nullopt);
Tensor ifftn(const Tensor& x, OptionalIntArrayRef s = nullopt, OptionalIntArrayRef dim = nullopt,
             optional<std::string_view> norm = nullopt);
Tensor rfftn(const Tensor& x, OptionalIntArrayRef s = nullopt, OptionalIntArrayRef dim = nullopt,
             optional<std::string_view> norm = nullopt);
Tensor irfftn(const Tensor& x, OptionalIntArrayRef s = nullopt, OptionalIntArrayRef dim = nullopt,
              optional<std::string_view> norm = nullopt);
Tensor fft2(const Tensor& x, OptionalIntArrayRef s = nullopt, IntArrayRef dim = {-2, -1},
            optional<std::string_view> norm = nullopt);
Tensor ifft2(const Tensor& x, OptionalIntArrayRef s = nullopt, IntArrayRef dim = {-2, -1},
             optional<std::string_view> norm = nullopt);
Tensor rfft2(const Tensor& x, OptionalIntArrayRef s = nullopt, IntArrayRef dim = {-2, -1},
             optional<std::string_view> norm = nullopt);
Tensor irfft2(const Tensor& x, OptionalIntArrayRef s = nullopt, IntArrayRef dim = {-2, -1},
              optional<std::string_view> norm = nullopt);

/// The frequency of each term of `fft` and of `rfft`, for samples that are `d` apart.
Tensor fftfreq(int64_t n, double d = 1, TensorOptions options = {});
Tensor fftfreq(int64_t n, TensorOptions options);
Tensor rfftfreq(int64_t n, double d = 1, TensorOptions options = {});
Tensor rfftfreq(int64_t n, TensorOptions options);

/// Rolls the zero frequency to the middle of those dimensions, or of all; and back.
Tensor fftshift(const Tensor& x, OptionalIntArrayRef dim = nullopt);
Tensor ifftshift(const Tensor& x, OptionalIntArrayRef dim = nullopt);

}  // namespace fft

/// The transforms of overlapping frames of a real signal, or of a batch of them: `[..., frequencies, frames]`. The hop
/// is `n_fft / 4` by default, and the window all ones. `center` pads each end by `n_fft / 2`. `return_complex` must be
/// given; if it is false, the result is that of `view_as_real`.
Tensor stft(const Tensor& x, int64_t n_fft, optional<int64_t> hop_length = nullopt,
            optional<int64_t> win_length = nullopt, const optional<Tensor>& window = {}, bool center = true,
            std::string_view pad_mode = "reflect", bool normalized = false, optional<bool> onesided = nullopt,
            optional<bool> return_complex = nullopt);
/// The older form, which does not centre.
Tensor stft(const Tensor& x, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
            const optional<Tensor>& window, bool normalized, optional<bool> onesided,
            optional<bool> return_complex = nullopt);
/// The real signal whose `stft` is nearest to `z`. Throws if the windows leave a gap.
Tensor istft(const Tensor& z, int64_t n_fft, optional<int64_t> hop_length = nullopt,
             optional<int64_t> win_length = nullopt, const optional<Tensor>& window = {}, bool center = true,
             bool normalized = false, optional<bool> onesided = nullopt, optional<int64_t> length = nullopt);

}  // namespace astern
#pragma GCC visibility pop
