#include "ops/signal/transform.h"

#include <bit>
#include <numbers>

#include "core/check.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/linalg/matrices.h"

namespace astern::ops {
namespace {

constexpr int64_t kMostDirect = 128;  // The longest transform that is one product.
constexpr int64_t kMostRadix = 32;

constexpr int64_t kMostNative = 8192, kMostNativeFactor = 61;

// Whether the primitive is the quicker way. It has a group of whole lines in the cache, and runs only on the host.
bool suits_primitive(const Tensor& x, int64_t n) {
  if (!x.is_cpu() || n > kMostNative) return false;
  for (int64_t factor = 2; factor <= kMostNativeFactor && n > 1; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

// `[..., terms, parts]` to the same; see core/matrix_routine.h.
Tensor by_primitive(const Tensor& x, int64_t n, int64_t sign, Transform transform = Transform::kComplex,
                    double scale = 1) {
  const MatrixRoutine routine{.kind = MatrixRoutine::Kind::kFourier,
                              .dtype = x.dtype(),
                              .m = x.size(-2),
                              .n = x.size(-1),
                              .r = n,
                              .is_full = transform < Transform::kToReal,
                              .is_inverse = sign > 0,
                              .is_hermitian = transform == Transform::kHermitian};
  return run_routine(routine, {x}, 1, scale)[0];
}

// Complex numbers as two tensors.
struct Planes {
  Planes operator*(const Planes& other) const {
    return {real * other.real - imag * other.imag, real * other.imag + imag * other.real};
  }

  Tensor real, imag;
};

Planes planes_of(const Tensor& x, int64_t dim) { return {x.select(dim, 0), x.select(dim, 1)}; }
Tensor stacked(const Planes& z, int64_t dim) { return stack({z.real, z.imag}, dim); }

// The largest factor that one product may take, or 1 if there is none.
int64_t radix_of(int64_t n) {
  for (int64_t radix = kMostRadix; radix > 1; --radix) {
    if (n % radix == 0 && radix * radix <= 2 * n) return radix;
  }
  for (int64_t radix = 2; radix <= kMostDirect && radix < n; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 1;
}

class Transformer {
 public:
  Transformer(const Tensor& model, int64_t sign) : options_(model.options()), sign_(sign) {}

  // `[inputs, 2, outputs, 2]`: what each part of an input adds to each part of an output.
  Tensor matrix(int64_t n, int64_t inputs, int64_t outputs) const {
    const Planes w = powers(count(inputs).unsqueeze(1) * count(outputs), n);
    return stack({stacked(w, -1), stacked({-w.imag, w.real}, -1)}, 1);
  }

  // Transforms `[batch, 2, n]`.
  Tensor run(const Tensor& x) const {
    const int64_t batch = x.size(0), n = x.size(2), radix = radix_of(n), rest = n / radix;
    const auto planar = [&](int64_t size) {
      return matrix(size, size, size).permute({1, 0, 3, 2}).reshape({2 * size, 2 * size});
    };
    if (suits_primitive(x, n)) return by_primitive(x.transpose(1, 2), n, sign_).transpose(1, 2);
    if (n <= kMostRadix * 2 || (radix == 1 && n <= kMostDirect))
      return mm(x.reshape({batch, 2 * n}), planar(n)).view({batch, 2, n});
    if (radix == 1) return by_convolution(x);
    // Cooley and Tukey's step, with each line as a matrix of `radix` rows.
    const Tensor columns = bmm(planar(radix).t().expand({batch, -1, -1}), x.reshape({batch, 2 * radix, rest}));
    const Planes turned =
        planes_of(columns.view({batch, 2, radix, rest}), 1) * powers(count(radix).unsqueeze(1) * count(rest), n);
    return run(stacked(turned, 2).view({batch * radix, 2, rest}))
        .view({batch, radix, 2, rest})
        .permute({0, 2, 3, 1})
        .reshape({batch, 2, n});
  }

 private:
  Tensor count(int64_t n) const { return arange(n, options_.device()); }

  // Powers of the `n`th root of unity. The exponents are reduced while they are exact.
  Planes powers(const Tensor& exponents, int64_t n) const {
    const Tensor angles = exponents.remainder(n).to(kFloat64) *
                          (2 * std::numbers::pi * static_cast<double>(sign_) / static_cast<double>(n));
    return {angles.cos().to(options_), angles.sin().to(options_)};
  }

  // Bluestein's method, for a length with no small factor.
  Tensor by_convolution(const Tensor& x) const {
    const int64_t n = x.size(2), padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
    const Planes chirp = powers(count(n).square(), 2 * n),
                 kernel = powers(-minimum(count(padded), padded - count(padded)).square(), 2 * n);
    const Planes spectrum = planes_of(run(constant_pad_nd(stacked(planes_of(x, 1) * chirp, 1), {0, padded - n})), 1) *
                            planes_of(run(stacked(kernel, 0).unsqueeze(0)), 1);
    const Tensor sums = Transformer(x, -sign_).run(stacked(spectrum, 1)).narrow(2, 0, n) / padded;
    return stacked(planes_of(sums, 1) * chirp, 1);
  }

  TensorOptions options_;
  int64_t sign_;
};

// Each term but the first and the middle one also stands for its conjugate.
Tensor with_conjugates(const Tensor& parts, int64_t n) {
  return parts * (1 + (2 * arange(n / 2 + 1, parts.device()).unsqueeze(1) % n != 0));
}

// The same transform, composed from products and shorter transforms.
Tensor composed(const Tensor& x, Transform transform, int64_t n, int64_t sign, double scale) {
  if (transform == Transform::kHermitian) return composed(with_conjugates(x, n), Transform::kToReal, n, sign, scale);
  const bool is_from_real = transform == Transform::kFromReal, is_to_real = transform == Transform::kToReal;
  const int64_t inputs = is_to_real ? n / 2 + 1 : n, outputs = is_from_real ? n / 2 + 1 : n;
  const int64_t input_parts = is_from_real ? 1 : 2, output_parts = is_to_real ? 1 : 2;
  Dims sizes = x.sizes().slice(0, x.dim() - input_parts);
  const Tensor lines = x.reshape({checked_numel(sizes, "fft"), inputs, input_parts});
  sizes.push_back(outputs);
  if (!is_to_real) sizes.push_back(2);
  if (x.numel() == 0) return x.new_empty(sizes);

  const Transformer transformer(x, sign);
  if (n * input_parts * output_parts <= 4 * kMostDirect) {
    const Tensor matrix =
        transformer.matrix(n, inputs, outputs).narrow(1, 0, input_parts).narrow(3, 0, output_parts) * scale;
    return mm(lines.flatten(1), matrix.reshape({inputs * input_parts, -1})).view(sizes);
  }
  const Tensor all = transformer.run(constant_pad_nd(lines.transpose(1, 2), {0, n - inputs, 0, 2 - input_parts}));
  return (all.narrow(1, 0, output_parts).narrow(2, 0, outputs).transpose(1, 2) * scale).contiguous().view(sizes);
}

Array transformed(const Tensor& x, Transform transform, int64_t n, int64_t sign, double scale) {
  constexpr auto value = [](const auto&... arguments) { return composed(arguments...); };
  if (!suits_primitive(x, n)) return fused_value(value, x, transform, n, sign, scale);
  const Tensor parts =
      by_primitive(transform == Transform::kFromReal ? x.detach().unsqueeze(-1) : x, n, sign, transform, scale);
  return array_of(transform >= Transform::kToReal ? parts.squeeze(-1) : parts);
}

}  // namespace

Tensor fourier(const Tensor& x, Transform transform, int64_t n, int64_t sign, double scale) {
  constexpr auto gradient = [](const Tensor& grad, Transform transform, int64_t n, int64_t sign, double scale) {
    const Transform adjoint = transform == Transform::kComplex    ? transform
                              : transform == Transform::kFromReal ? Transform::kToReal
                                                                  : Transform::kFromReal;
    const Tensor sums = fourier(grad, adjoint, n, -sign, scale);
    return transform != Transform::kHermitian
               ? sums
               : fused([](const Tensor& parts, int64_t n) { return with_conjugates(parts, n); }, sums, n);
  };
  constexpr std::array kNames{"FftC2CBackward0", "FftR2CBackward0", "FftC2RBackward0", "FftC2RBackward0"};
  return differentiable(kNames[static_cast<size_t>(transform)], transformed(x, transform, n, sign, scale),
                        wrt<"transform", "n", "sign", "scale">(x, gradient, transform, n, sign, scale));
}

}  // namespace astern::ops
