#include "astern/engine/ops/windows.h"

#include <numbers>

#include "core/check.h"
#include "core/function_ref.h"
#include "ops/common/prelude.h"
#include "ops/common/shapes.h"

namespace astern {

using namespace ops;

namespace {

// `shape` takes each element's place, from 0 to 1.
Tensor window(std::string_view op, int64_t length, bool periodic, const TensorOptions& options,
              FunctionRef<Tensor(const Tensor&)> shape) {
  if (length < 0) fail("{}: the length must not be negative, but is {}", op, length);
  if (!isFloatingType(options.dtype())) fail("{}: needs a floating-point dtype, but got {}", op, options.dtype());
  if (length == 1) return ones({1}, options);
  const Tensor places = arange(length, dtype(kFloat64).device(options.device())) / (periodic ? length : length - 1);
  return new_leaf(array_of(shape(places).to(options.dtype())), options);
}

Tensor wave(const Tensor& places, int turns) { return cos(2 * std::numbers::pi * turns * places); }

// Each trapezoid's area, with `dim` counted from the end so that it stays valid.
Tensor areas(std::string_view op, const Tensor& y, const Tensor& x, const Scalar& dx, int64_t& dim) {
  dim = existing_dim(dim, array_of(y, op).sizes(), op) - y.dim();
  if (y.dtype() == kBool || (x.defined() && x.dtype() == kBool)) fail("{}: does not take bools", op);
  const Tensor sums = y.slice(dim, 1) + y.slice(dim, 0, -1);
  if (!x.defined()) return sums * (dx.toDouble() / 2);
  if (x.dim() == 1 && x.size(0) != y.size(dim))
    fail("{}: there are {} places for {} samples", op, x.size(0), y.size(dim));
  const Tensor places = x.dim() == 1 ? x.view(sizes_along(y.sizes(), dim + y.dim())) : x;
  return sums * (places.slice(dim, 1) - places.slice(dim, 0, -1)) / 2.0;
}

}  // namespace

Tensor hamming_window(int64_t length, bool periodic, double alpha, double beta, TensorOptions options) {
  return window("hamming_window", length, periodic, options,
                [&](const Tensor& x) { return alpha - beta * wave(x, 1); });
}

Tensor hann_window(int64_t length, bool periodic, TensorOptions options) {
  return window("hann_window", length, periodic, options, [](const Tensor& x) { return 0.5 - 0.5 * wave(x, 1); });
}

Tensor blackman_window(int64_t length, bool periodic, TensorOptions options) {
  return window("blackman_window", length, periodic, options,
                [](const Tensor& x) { return 0.42 - 0.5 * wave(x, 1) + 0.08 * wave(x, 2); });
}

Tensor bartlett_window(int64_t length, bool periodic, TensorOptions options) {
  return window("bartlett_window", length, periodic, options, [](const Tensor& x) { return 1 - (2 * x - 1).abs(); });
}

Tensor hamming_window(int64_t length, bool periodic, TensorOptions options) {
  return hamming_window(length, periodic, 0.54, 0.46, options);
}
Tensor hamming_window(int64_t length, TensorOptions options) { return hamming_window(length, true, options); }
Tensor hann_window(int64_t length, TensorOptions options) { return hann_window(length, true, options); }
Tensor blackman_window(int64_t length, TensorOptions options) { return blackman_window(length, true, options); }
Tensor bartlett_window(int64_t length, TensorOptions options) { return bartlett_window(length, true, options); }

Tensor trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  array_of(x, "trapezoid");
  const Tensor each = areas("trapezoid", y, x, 1, dim);
  return each.sum(dim);
}

Tensor trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  if (array_of(y, "trapezoid").dtype() == kBool) fail("trapezoid: does not take bools");
  dim = existing_dim(dim, y.sizes(), "trapezoid");
  const Tensor ends = (y.slice(dim, 0, 1) + y.slice(dim, -1)).sum(dim);
  return (y.sum(dim) - 0.5 * ends) * dx;
}

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  array_of(x, "cumulative_trapezoid");
  const Tensor each = areas("cumulative_trapezoid", y, x, 1, dim);
  return each.cumsum(dim);
}

Tensor cumulative_trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const Tensor each = areas("cumulative_trapezoid", y, {}, dx, dim);
  return each.cumsum(dim);
}

}  // namespace astern
