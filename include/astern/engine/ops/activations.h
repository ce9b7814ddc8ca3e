// Activation functions, element by element. A name that ends in `_` writes the result to `self`. `relu`, `sigmoid` and
// `tanh` are with the arithmetic.
#pragma once

#include <string_view>

#include "astern/engine/forward.h"
#include "astern/engine/generator.h"

#pragma GCC visibility push(default)
namespace astern {

/// `self` clamped to `[min_val, max_val]`, or to `[0, 6]`.
Tensor hardtanh(const Tensor& self, const Scalar& min_val = -1, const Scalar& max_val = 1);
Tensor& hardtanh_(const Tensor& self, const Scalar& min_val = -1, const Scalar& max_val = 1);
Tensor relu6(const Tensor& self);
Tensor& relu6_(const Tensor& self);

/// `value` where `self <= threshold`.
Tensor threshold(const Tensor& self, const Scalar& threshold, const Scalar& value);
Tensor& threshold_(const Tensor& self, const Scalar& threshold, const Scalar& value);

// The rest take only floating-point tensors.

/// `self * negative_slope` where `self` is not positive.
Tensor leaky_relu(const Tensor& self, const Scalar& negative_slope = 0.01);
Tensor& leaky_relu_(const Tensor& self, const Scalar& negative_slope = 0.01);

/// The same with slopes that are learnt: `weight` has one, or one for each channel, which is dimension 1.
Tensor prelu(const Tensor& self, const Tensor& weight);

/// The same with each slope drawn between `lower` and `upper` if `training`, and otherwise halfway between them.
Tensor rrelu(const Tensor& self, const Scalar& lower = 1.0 / 8, const Scalar& upper = 1.0 / 3, bool training = false,
             const optional<Generator>& generator = nullopt);
Tensor& rrelu_(const Tensor& self, const Scalar& lower = 1.0 / 8, const Scalar& upper = 1.0 / 3, bool training = false,
               const optional<Generator>& generator = nullopt);

/// 0 within `lambd` of it. Elsewhere `self`, which `softshrink` moves towards 0 by `lambd`.
Tensor hardshrink(const Tensor& self, const Scalar& lambd = 0.5);
Tensor softshrink(const Tensor& self, const Scalar& lambd = 0.5);

/// The first half of `self` along `dim`, times the `sigmoid` of the second.
Tensor glu(const Tensor& self, int64_t dim = -1);

/// `scale * self` where that is positive, and `scale * alpha * expm1(input_scale * self)` elsewhere. `selu` fixes the
/// constants so as to keep unit variance; `celu` has `input_scale = 1 / alpha`.
Tensor elu(const Tensor& self, const Scalar& alpha = 1, const Scalar& scale = 1, const Scalar& input_scale = 1);
Tensor& elu_(const Tensor& self, const Scalar& alpha = 1, const Scalar& scale = 1, const Scalar& input_scale = 1);
Tensor selu(const Tensor& self);
Tensor& selu_(const Tensor& self);
Tensor celu(const Tensor& self, const Scalar& alpha = 1.0);
Tensor& celu_(const Tensor& self, const Scalar& alpha = 1.0);

/// `self` times the standard normal distribution function of `self`. `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& self, std::string_view approximate = "none");
Tensor& gelu_(const Tensor& self, std::string_view approximate = "none");

/// `self * sigmoid(self)` and `self * tanh(softplus(self))`.
Tensor silu(const Tensor& self);
Tensor& silu_(const Tensor& self);
Tensor mish(const Tensor& self);
Tensor& mish_(const Tensor& self);

/// `log1p(exp(beta * self)) / beta`, or `self` where `beta * self > threshold`.
Tensor softplus(const Tensor& self, const Scalar& beta = 1, const Scalar& threshold = 20);

/// `relu6(self + 3) / 6`, and `self` times that.
Tensor hardsigmoid(const Tensor& self);
Tensor& hardsigmoid_(const Tensor& self);
Tensor hardswish(const Tensor& self);
Tensor& hardswish_(const Tensor& self);

/// `log(sigmoid(self))`, without overflow.
Tensor log_sigmoid(const Tensor& self);

}  // namespace astern
#pragma GCC visibility pop
