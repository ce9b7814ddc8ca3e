// Windows for spectral analysis, and the trapezoidal rule.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// A `periodic` window, which is the default, is the symmetric one of `length + 1` without its last element.
Tensor hann_window(int64_t length, TensorOptions options = {});
Tensor hann_window(int64_t length, bool periodic, TensorOptions options = {});
Tensor blackman_window(int64_t length, TensorOptions options = {});
Tensor blackman_window(int64_t length, bool periodic, TensorOptions options = {});
Tensor bartlett_window(int64_t length, TensorOptions options = {});
Tensor bartlett_window(int64_t length, bool periodic, TensorOptions options = {});
/// `alpha - beta * cos(...)`, with 0.54 and 0.46 by default.
Tensor hamming_window(int64_t length, TensorOptions options = {});
Tensor hamming_window(int64_t length, bool periodic, TensorOptions options = {});
Tensor hamming_window(int64_t length, bool periodic, double alpha, double beta = 0.46, TensorOptions options = {});

/// The integral of the samples `y` along `dim`, at the places `x` or `dx` apart; and its running totals. `x` is a
/// vector, or broadcasts with `y`. `trapz` is the older name.
Tensor trapezoid(const Tensor& y, const Tensor& x, int64_t dim = -1);
Tensor trapezoid(const Tensor& y, const Scalar& dx = 1, int64_t dim = -1);
Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim = -1);
Tensor cumulative_trapezoid(const Tensor& y, const Scalar& dx = 1, int64_t dim = -1);
inline Tensor trapz(const Tensor& y, const Tensor& x, int64_t dim = -1) { return trapezoid(y, x, dim); }
inline Tensor trapz(const Tensor& y, double dx = 1, int64_t dim = -1) { return trapezoid(y, dx, dim); }

}  // namespace astern
#pragma GCC visibility pop
