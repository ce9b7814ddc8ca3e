// Variances, standard deviations and norms.
#include <cmath>
#include <utility>

#include "core/check.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "engine/ops/promotion.h"
#include "engine/ops/reducing.h"

namespace astern {

using namespace engine;

namespace {

enum class Spread : uint8_t { kVariance, kDeviation };

// Checks the arguments, and gives what the sum of squares is divided by.
double divisor_for(std::string_view op, const Tensor& x, IntArrayRef dims, const optional<Scalar>& correction) {
  check_floating(op, x);
  const auto count = static_cast<double>(reduced_count(x.sizes(), dims, op));
  return std::max(count - correction.value_or(1).toDouble(), 0.0);
}

// The spread and the mean. Subtracting the mean first keeps the result accurate far from zero.
std::vector<Tensor> moments(const Tensor& x, Spread spread, IntArrayRef dims, double divisor, bool keepdim) {
  const NoGradGuard no_grad;
  return fused(
      [](const Tensor& x, Spread spread, IntArrayRef dims, double divisor, bool keepdim) -> std::vector<Tensor> {
        const Tensor mean = x.mean(dims, keepdim);
        const Tensor centred = x - restore_dims(mean, x.sizes(), dims);
        const Tensor variance = (centred * centred).sum(dims, keepdim) / divisor;
        return {spread == Spread::kDeviation ? variance.sqrt() : variance, mean};
      },
      x, spread, dims, divisor, keepdim);
}

// `grads` holds the gradient of the spread, and perhaps of the mean. `deviation` is undefined for a variance.
Tensor moments_gradient(TensorList grads, const Tensor& x, const Tensor& deviation, IntArrayRef dims, double divisor) {
  Tensor from_mean = grads.size() > 1 && grads[1].defined() ? mean_gradient(grads[1], x.sizes(), dims) : Tensor();
  if (!grads[0].defined()) return from_mean;
  const Tensor from_spread = fused(
      [](const Tensor& grad, const Tensor& x, const Tensor& deviation, IntArrayRef dims, double divisor) {
        const Tensor scale = deviation.defined() ? where(deviation == 0, 0, grad / deviation) : grad * 2;
        return restore_dims(scale / divisor, x.sizes(), dims) * (x - x.mean(dims, true));
      },
      grads[0], x, deviation, dims, divisor);
  return from_mean.defined() ? from_spread + from_mean : from_spread;
}

Partial moments_partial(const Tensor& x, Spread spread, IntArrayRef dims, double divisor) {
  constexpr auto of_variance = [](TensorList grads, const Tensor& x, IntArrayRef dims, double divisor) {
    return moments_gradient(grads, x, Tensor(), dims, divisor);
  };
  constexpr auto of_deviation = [](TensorList grads, const Tensor& x, const Tensor& deviation, IntArrayRef dims,
                                   double divisor) { return moments_gradient(grads, x, deviation, dims, divisor); };
  return spread == Spread::kVariance ? wrt(x, of_variance, x, dims, divisor)
                                     : wrt(x, of_deviation, x, save_result, dims, divisor);
}

Tensor spread_of(const char* name, std::string_view op, Spread spread, const Tensor& x, IntArrayRef dims,
                 const optional<Scalar>& correction, bool keepdim) {
  const double divisor = divisor_for(op, x, dims, correction);
  return differentiable(name, array_of(moments(x, spread, dims, divisor, keepdim)[0]),
                        moments_partial(x, spread, dims, divisor));
}

std::tuple<Tensor, Tensor> spread_and_mean(const char* name, std::string_view op, Spread spread, const Tensor& x,
                                           IntArrayRef dims, const optional<Scalar>& correction, bool keepdim) {
  const double divisor = divisor_for(op, x, dims, correction);
  const std::vector<Tensor> values = moments(x, spread, dims, divisor, keepdim);
  const std::vector<Tensor> results = differentiable(name, std::vector{array_of(values[0]), array_of(values[1])},
                                                     moments_partial(x, spread, dims, divisor));
  return {results[0], results[1]};
}

optional<Scalar> correction_for(bool unbiased) { return unbiased ? 1 : 0; }

Array norm_value(std::string_view op, const Tensor& x, double p, IntArrayRef dims, bool keepdim, Dtype dtype) {
  check_floating(op, x);
  check_floating(op, dtype);
  if (promote_types(x.dtype(), dtype) != dtype)
    fail("{}: cannot narrow {} to {}. Convert with to() first", op, x.dtype(), dtype);
  if (reduced_count(x.sizes(), dims, op) == 0 && (p < 0 || std::isinf(p))) {
    fail("{}: the {}-norm of no elements is undefined, and shape {} has none", op, p, x.sizes());
  }
  return fused_value(
      [](const Tensor& input, double p, IntArrayRef dims, bool keepdim, Dtype dtype) {
        const Tensor x = input.to(dtype);
        if (p == 0) return (x != 0).sum(dims, keepdim, dtype);
        if (p == 1) return x.abs().sum(dims, keepdim);
        if (p == 2) return (x * x).sum(dims, keepdim).sqrt();
        if (std::isinf(p)) return p > 0 ? x.abs().amax(dims, keepdim) : x.abs().amin(dims, keepdim);
        return x.abs().pow(p).sum(dims, keepdim).pow(1 / p);
      },
      x, p, dims, keepdim, dtype);
}

// Where the norm has a kink, at zero, the gradient is taken as 0.
Tensor norm_gradient(const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
  if (p == 0) return {};
  return fused(
      [](const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
        if (p == 1) return grad * x.sign();
        if (std::isinf(p)) {
          const Tensor chosen = holds_extreme(x.abs(), norm);
          return grad / chosen.sum(dims, true) * chosen * x.sign();
        }
        const Tensor is_flat = p == 2 ? norm == 0 : (norm == 0) | ((x == 0) & (norm > 0));
        const Tensor ratio = where(is_flat, 1, x) / where(norm == 0, 1, norm);
        return grad * where(is_flat, 0, p == 2 ? ratio : ratio.sign() * ratio.abs().pow(p - 1));
      },
      restore_dims(grad, x.sizes(), dims), x, restore_dims(norm, x.sizes(), dims), p, dims);
}

Tensor norm_of(const char* name, const Tensor& x, const optional<Scalar>& order, IntArrayRef dims, bool keepdim,
               Dtype dtype) {
  const double p = order.value_or(2).toDouble();
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& norm, double p, IntArrayRef dims) {
    return norm_gradient(grad, x.to(norm.dtype()), norm, p, dims);
  };
  return differentiable(name, norm_value("norm", x, p, dims, keepdim, dtype),
                        {wrt(x, gradient, x, save_result, p, dims)});
}

}  // namespace

Tensor var(const Tensor& x, OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) {
  return spread_of("VarBackward0", "var", Spread::kVariance, x, dims, correction, keepdim);
}
Tensor var(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return var(x, dims, correction_for(unbiased), keepdim);
}
Tensor var(const Tensor& x, bool unbiased) { return var(x, nullopt, unbiased); }
Tensor var(const Tensor& x, int dim) { return var(x, dim, true); }

Tensor std(const Tensor& x, OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) {
  return spread_of("StdBackward0", "std", Spread::kDeviation, x, dims, correction, keepdim);
}
Tensor std(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return std(x, dims, correction_for(unbiased), keepdim);
}
Tensor std(const Tensor& x, bool unbiased) { return std(x, nullopt, unbiased); }
Tensor std(const Tensor& x, int dim) { return std(x, dim, true); }

std::tuple<Tensor, Tensor> var_mean(const Tensor& x, OptionalIntArrayRef dims, const optional<Scalar>& correction,
                                    bool keepdim) {
  return spread_and_mean("VarMeanBackward0", "var_mean", Spread::kVariance, x, dims, correction, keepdim);
}
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return var_mean(x, dims, correction_for(unbiased), keepdim);
}
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, bool unbiased) { return var_mean(x, nullopt, unbiased); }
std::tuple<Tensor, Tensor> var_mean(const Tensor& x, int dim) { return var_mean(x, dim, true); }

std::tuple<Tensor, Tensor> std_mean(const Tensor& x, OptionalIntArrayRef dims, const optional<Scalar>& correction,
                                    bool keepdim) {
  return spread_and_mean("StdMeanBackward0", "std_mean", Spread::kDeviation, x, dims, correction, keepdim);
}
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return std_mean(x, dims, correction_for(unbiased), keepdim);
}
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, bool unbiased) { return std_mean(x, nullopt, unbiased); }
std::tuple<Tensor, Tensor> std_mean(const Tensor& x, int dim) { return std_mean(x, dim, true); }

Tensor norm(const Tensor& x, const Scalar& p) { return norm_of("NormBackward0", x, p, {}, false, x.dtype()); }

Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim) {
  return norm_of("NormBackward1", x, p, dims, keepdim, x.dtype());
}

Tensor norm(const Tensor& x, const optional<Scalar>& p, Dtype dtype) {
  return norm_of("NormBackward2", x, p, {}, false, dtype);
}

Tensor norm(const Tensor& x, const optional<Scalar>& p, IntArrayRef dims, bool keepdim, Dtype dtype) {
  return norm_of("NormBackward3", x, p, dims, keepdim, dtype);
}

Tensor dist(const Tensor& x, const Tensor& other, const Scalar& p) {
  const Tensor difference = x.detach() - other.detach();
  const double order = p.toDouble();
  constexpr auto gradient = [](const Tensor& grad, const Tensor& from, const Tensor& to, const Tensor& norm, double p) {
    return norm_gradient(grad, from - to, norm, p, {});
  };
  return differentiable(
      "DistBackward0", norm_value("dist", difference, order, {}, false, difference.dtype()),
      {wrt(x, gradient, x, other, save_result, order), wrt(other, gradient, other, x, save_result, order)});
}

}  // namespace astern
