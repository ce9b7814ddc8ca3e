// The short-time Fourier transform, and its inverse.
#include "astern/engine/ops/convolution.h"
#include "astern/engine/ops/fourier.h"
#include "astern/engine/ops/resizing.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/indexing/gather_scatter.h"

namespace astern {

using namespace ops;

namespace {

struct Frames {
  Frames(std::string_view op, const Tensor& model, int64_t n_fft, optional<int64_t> hop_length,
         optional<int64_t> win_length, const optional<Tensor>& given)
      : hop(hop_length.value_or(n_fft / 4)) {
    const int64_t length = win_length.value_or(n_fft);
    if (hop <= 0 || length <= 0 || length > n_fft)
      fail("{}: the hop {} must be positive, and the window's length {} from 1 to n_fft, which is {}", op, hop, length,
           n_fft);
    window = given && given->defined() ? *given : model.new_ones({length});
    if (array_of(window, op).sizes() != IntArrayRef(length))
      fail("{}: expected a window of shape [{}], but got {}", op, length, window.sizes());
    const int64_t before = (n_fft - length) / 2;
    if (length < n_fft) window = constant_pad_nd(window, {before, n_fft - length - before});
  }

  int64_t hop;
  Tensor window;  // It is as long as a frame.
};

const char* norm_for(bool normalized) { return normalized ? "ortho" : "backward"; }

}  // namespace

Tensor stft(const Tensor& x, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
            const optional<Tensor>& window, bool center, std::string_view pad_mode, bool normalized,
            optional<bool> onesided, optional<bool> return_complex) {
  if (const Caster cast{"stft", x})
    return stft(cast(x), n_fft, hop_length, win_length, cast(window), center, pad_mode, normalized, onesided,
                return_complex);
  check_wide_floating("stft", x);
  if (x.dim() != 1 && x.dim() != 2) fail("stft: expected a signal or a batch of them, but got shape {}", x.sizes());
  if (!return_complex) fail("stft: return_complex must be given");
  const Frames frames("stft", x, n_fft, hop_length, win_length, window);
  const Tensor signal = center ? pad(x.unsqueeze(-2), {n_fft / 2, n_fft / 2}, pad_mode).squeeze(-2) : x;
  if (n_fft > signal.size(-1)) fail("stft: n_fft is {}, but the signal has only {} samples", n_fft, signal.size(-1));
  const Tensor pieces = signal.unfold(-1, n_fft, frames.hop) * frames.window;
  const Tensor spectra =
      (onesided.value_or(true) ? fft::rfft : fft::fft)(pieces, nullopt, -1, norm_for(normalized)).transpose(-2, -1);
  return *return_complex ? spectra : view_as_real(spectra);
}

Tensor stft(const Tensor& x, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
            const optional<Tensor>& window, bool normalized, optional<bool> onesided, optional<bool> return_complex) {
  return stft(x, n_fft, hop_length, win_length, window, /*center=*/false, "constant", normalized, onesided,
              return_complex);
}

Tensor istft(const Tensor& z, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
             const optional<Tensor>& window, bool center, bool normalized, optional<bool> onesided,
             optional<int64_t> length) {
  if (!z.is_complex() || (z.dim() != 2 && z.dim() != 3) || z.numel() == 0)
    fail("istft: expected complex [frequencies, frames] or a batch of them, but got {} of shape {}", z.dtype(),
         z.sizes());
  const int64_t frequencies = onesided.value_or(z.size(-2) != n_fft) ? n_fft / 2 + 1 : n_fft;
  if (z.size(-2) != frequencies)
    fail("istft: n_fft of {} needs {} frequencies, but the shape is {}", n_fft, frequencies, z.sizes());
  const Frames frames("istft", real(z), n_fft, hop_length, win_length, window);
  if (frames.hop > n_fft) fail("istft: a hop of {} leaves gaps between frames of {}", frames.hop, n_fft);
  const int64_t count = z.size(-1), whole = n_fft + frames.hop * (count - 1), start = center ? n_fft / 2 : 0;
  const int64_t wanted = length.value_or(whole - 2 * start), kept = std::min(wanted, whole - start);
  if (wanted <= 0) fail("istft: the signal's length must be positive, but is {}", wanted);
  const auto overlapped = [&](const Tensor& pieces) {
    return col2im(pieces, {1, whole}, {1, n_fft}, 1, 0, {1, frames.hop}).flatten(-3).narrow(-1, start, kept);
  };
  const Tensor column = frames.window.unsqueeze(1), weights = overlapped(column.square().expand({n_fft, count}));
  require_all(weights > 1e-11, "istft: the windows add up to zero somewhere, so the signal cannot be found there");
  return constant_pad_nd(overlapped(fft::irfft(z, n_fft, -2, norm_for(normalized)) * column) / weights,
                         {0, wanted - kept});
}

}  // namespace astern
