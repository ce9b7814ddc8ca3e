// The discrete Fourier transform. Lengths that the primitive does not suit are split into ones that it does, and on a
// GPU into matrix products.
#pragma once

#include "ops/common/prelude.h"

namespace astern::ops {

/// Which terms are given, and which are wanted.
enum class Transform : uint8_t {
  kComplex,    // Parts `[..., n, 2]` to the same.
  kFromReal,   // `[..., n]` to the parts of the first `n / 2 + 1` terms.
  kToReal,     // Such parts, with zeros for the other terms, to the real part `[..., n]`.
  kHermitian,  // The same, but the other terms are the conjugates of those given.
};

/// `scale * sum(x[j] * exp(sign * 2 pi i * j * k / n))` for each `k`. `sign` is 1 or -1. It is differentiable.
Tensor fourier(const Tensor& x, Transform transform, int64_t n, int64_t sign, double scale);

}  // namespace astern::ops
