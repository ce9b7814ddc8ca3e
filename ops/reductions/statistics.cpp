// Variances and standard deviations.
#include <algorithm>
#include <utility>

#include "core/check.h"
#include "engine/differentiable.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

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
  return fused_values(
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
  return spread == Spread::kVariance ? wrt<"dims", "divisor">(x, of_variance, x, dims, divisor)
                                     : wrt<"dims", "divisor">(x, of_deviation, x, save_result, dims, divisor);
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

}  // namespace astern
