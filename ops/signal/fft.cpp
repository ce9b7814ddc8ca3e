#include <cmath>
#include <numeric>

#include "astern/engine/ops/fourier.h"
#include "core/check.h"
#include "ops/common/autocast.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"
#include "ops/signal/transform.h"

namespace astern::fft {

using namespace ops;

namespace {

using Norm = optional<std::string_view>;
constexpr int64_t kLongest = int64_t{1} << 30;  // The squares of positions must fit in an int64.

Tensor with_length(const Tensor& x, int64_t dim, int64_t length) {
  if (x.size(dim) >= length) return x.size(dim) == length ? x : x.narrow(dim, 0, length);
  Dims margins(2 * (x.dim() - dim));
  margins.back() = length - x.size(dim);
  return constant_pad_nd(x, margins);
}

struct Request {
  double scale_for(int64_t n) const {
    const std::string_view name = norm.value_or("backward");
    if (name == "ortho") return 1 / std::sqrt(n);
    if (name != "backward" && name != "forward")
      fail(R"({}: norm must be "backward", "forward" or "ortho", not "{}")", op, name);
    return (name == "backward") == (sign > 0) ? 1 / static_cast<double>(n) : 1;
  }

  Tensor along(const Tensor& x, const optional<int64_t>& length, int64_t dim) const {
    if (const Caster cast{"fft", x}) return along(cast(x), length, dim);
    if (transform == Transform::kFromReal && x.is_complex())
      fail("{}: expected a real tensor, but got {}", op, x.dtype());
    const Dtype given = array_of(parts_of(x), op).dtype(), dtype = isFloatingType(given) ? given : get_default_dtype();
    if (is_narrow(dtype)) fail("{}: needs float32 or float64, but got {}; convert it with to()", op, dtype);
    dim = existing_dim(dim, x.sizes(), op);
    const int64_t n = length.value_or(transform == Transform::kToReal ? 2 * (x.size(dim) - 1) : x.size(dim));
    if (n < 1 || n > kLongest) fail("{}: the length must be from 1 to {}, but is {}", op, kLongest, n);
    if (transform == Transform::kFromReal) {
      return as_complex(fourier(with_length(x.to(dtype), dim, n).movedim(dim, -1), transform, n, sign, scale_for(n))
                            .movedim(-2, dim));
    }
    const Tensor parts =
        with_length(parts_as(x, dtype), dim, transform == Transform::kToReal ? n / 2 + 1 : n).movedim(dim, -2);
    if (transform == Transform::kComplex)
      return as_complex(fourier(parts, transform, n, sign, scale_for(n)).movedim(-2, dim));
    return fourier(parts, Transform::kHermitian, n, sign, scale_for(n)).movedim(-1, dim);
  }

  Tensor over(const Tensor& x, OptionalIntArrayRef lengths, OptionalIntArrayRef given) const {
    Dims dims = given;
    if (!given.has_value()) {
      dims.resize(lengths.has_value() ? lengths.size() : x.dim());
      std::iota(dims.begin(), dims.end(), -std::ssize(dims));
    }
    if (lengths.has_value() && lengths.size() != dims.size())
      fail("{}: the lengths {} do not match the dimensions {}", op, IntArrayRef(lengths), dims);
    dim_set(dims, x.sizes(), op);
    if (dims.empty() && transform != Transform::kComplex) fail("{}: there must be a dimension to transform", op);
    if (dims.empty()) return x.to(promote_types(x.dtype(), kComplexFloat), false, /*copy=*/true);

    const auto step = [&](const Tensor& from, size_t i) {
      const Request one{op, i + 1 == dims.size() ? transform : Transform::kComplex, sign, norm};
      return lengths.has_value() && lengths[i] != -1 ? one.along(from, lengths[i], dims[i])
                                                     : one.along(from, nullopt, dims[i]);
    };
    Tensor result = x;
    for (size_t i = 0; i < dims.size(); ++i)
      result = step(result, transform == Transform::kToReal ? i : dims.size() - 1 - i);
    return result;
  }

  std::string_view op;
  Transform transform;
  int64_t sign;
  Norm norm;
};

Tensor frequencies(std::string_view op, int64_t n, double d, const TensorOptions& options, bool is_half) {
  if (n < 0) fail("{}: the length must not be negative, but is {}", op, n);
  if (!isFloatingType(options.dtype())) fail("{}: needs a floating-point dtype, but got {}", op, options.dtype());
  const Tensor k = arange(is_half ? n / 2 + 1 : n, options.device());
  return new_leaf(array_of((is_half ? k : where(k < (n + 1) / 2, k, k - n)).to(options.dtype()) *
                           (1 / (static_cast<double>(n) * d))),
                  options);
}

Tensor shifted(std::string_view op, const Tensor& x, OptionalIntArrayRef given, int64_t direction) {
  const Dims dims = on_complex::dims(x, given, op, /*or_all=*/!given.has_value());
  Dims shifts;
  for (const int64_t dim : dims) shifts.push_back(direction * (x.size(dim) / 2));
  return dims.empty() ? x.clone() : x.roll(shifts, dims);
}

}  // namespace

Tensor fft(const Tensor& x, optional<int64_t> n, int64_t dim, Norm norm) {
  return Request{"fft", Transform::kComplex, -1, norm}.along(x, n, dim);
}

Tensor ifft(const Tensor& x, optional<int64_t> n, int64_t dim, Norm norm) {
  return Request{"ifft", Transform::kComplex, 1, norm}.along(x, n, dim);
}

Tensor rfft(const Tensor& x, optional<int64_t> n, int64_t dim, Norm norm) {
  return Request{"rfft", Transform::kFromReal, -1, norm}.along(x, n, dim);
}

Tensor irfft(const Tensor& x, optional<int64_t> n, int64_t dim, Norm norm) {
  return Request{"irfft", Transform::kToReal, 1, norm}.along(x, n, dim);
}

Tensor fftn(const Tensor& x, OptionalIntArrayRef s, OptionalIntArrayRef dim, Norm norm) {
  return Request{"fftn", Transform::kComplex, -1, norm}.over(x, s, dim);
}

Tensor ifftn(const Tensor& x, OptionalIntArrayRef s, OptionalIntArrayRef dim, Norm norm) {
  return Request{"ifftn", Transform::kComplex, 1, norm}.over(x, s, dim);
}

Tensor rfftn(const Tensor& x, OptionalIntArrayRef s, OptionalIntArrayRef dim, Norm norm) {
  return Request{"rfftn", Transform::kFromReal, -1, norm}.over(x, s, dim);
}

Tensor irfftn(const Tensor& x, OptionalIntArrayRef s, OptionalIntArrayRef dim, Norm norm) {
  return Request{"irfftn", Transform::kToReal, 1, norm}.over(x, s, dim);
}

Tensor fft2(const Tensor& x, OptionalIntArrayRef s, IntArrayRef dim, Norm norm) { return fftn(x, s, dim, norm); }
Tensor ifft2(const Tensor& x, OptionalIntArrayRef s, IntArrayRef dim, Norm norm) { return ifftn(x, s, dim, norm); }
Tensor rfft2(const Tensor& x, OptionalIntArrayRef s, IntArrayRef dim, Norm norm) { return rfftn(x, s, dim, norm); }
Tensor irfft2(const Tensor& x, OptionalIntArrayRef s, IntArrayRef dim, Norm norm) { return irfftn(x, s, dim, norm); }

Tensor fftfreq(int64_t n, double d, TensorOptions options) { return frequencies("fftfreq", n, d, options, false); }
Tensor fftfreq(int64_t n, TensorOptions options) { return fftfreq(n, 1, options); }
Tensor rfftfreq(int64_t n, double d, TensorOptions options) { return frequencies("rfftfreq", n, d, options, true); }
Tensor rfftfreq(int64_t n, TensorOptions options) { return rfftfreq(n, 1, options); }

Tensor fftshift(const Tensor& x, OptionalIntArrayRef dim) { return shifted("fftshift", x, dim, 1); }
Tensor ifftshift(const Tensor& x, OptionalIntArrayRef dim) { return shifted("ifftshift", x, dim, -1); }

}  // namespace astern::fft
