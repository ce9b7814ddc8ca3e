#include "ops/normalization/standardize.h"

#include <cmath>

#include "ops/common/elementwise.h"
#include "ops/common/fused_formula.h"
#include "ops/reductions/reduction.h"

namespace astern::ops {
namespace {

// Where the moments come from. `kMayBeConstant` is `kMeanAndVariance`, but scales a group that has no variance by 0.
enum class MomentSource : uint8_t { kMeanAndVariance, kMayBeConstant, kMeanSquare, kGiven };

// `values`, which may be undefined, in the shape that repeats them along `dims` of `sizes`.
Tensor repeating(const Tensor& values, IntArrayRef sizes, IntArrayRef dims) {
  if (!values.defined()) return {};
  Dims shape = sizes;
  for (const int64_t dim : dims) shape[dim] = 1;
  return values.reshape(shape);
}

Tensor centred(const Tensor& x, const Tensor& mean) { return mean.defined() ? x - mean : x; }

// Subtracting the mean before squaring keeps the variance accurate far from zero.
Moments moments_of(const Tensor& x, IntArrayRef pooled, MomentSource source) {
  const Tensor mean = source == MomentSource::kMeanSquare ? Tensor() : x.mean(pooled, true);
  const Tensor deviation = centred(x, mean);
  return {mean, (deviation * deviation).mean(pooled, true)};
}

// The shift and the factor that take `x` to zero mean and unit variance. Backward saves these and `x`, and computes the
// rest again.
struct Scaling {
  Tensor apply(const Tensor& x) const { return centred(x, mean) * factor; }

  Tensor mean;
  Tensor factor;
};

Scaling scaling_for(const Moments& moments, const Tensor& eps, MomentSource source) {
  const Tensor divisor = moments.variance + eps;
  return {moments.mean,
          (source == MomentSource::kMayBeConstant ? divisor.masked_fill(divisor == 0, INFINITY) : divisor).rsqrt()};
}

// The saved scaling has no history, so it is recomputed for a gradient that will itself be differentiated.
Scaling for_gradient(Scaling saved, const Tensor& x, IntArrayRef pooled, MomentSource source, const Tensor& eps) {
  return source != MomentSource::kGiven && records({&x}) ? scaling_for(moments_of(x, pooled, source), eps, source)
                                                         : std::move(saved);
}

// Returns the result, the mean, the variance and the scaling's factor.
constexpr auto kValue = [](const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& given_mean,
                           const Tensor& given_variance, const Tensor& eps, IntArrayRef sizes, IntArrayRef pooled,
                           IntArrayRef shared, MomentSource source, MemoryFormat format) -> std::vector<Tensor> {
  const Tensor x = input.reshape(sizes);
  // Given moments are copied, since running statistics may be updated before backward.
  const Moments moments = source == MomentSource::kGiven ? Moments{repeating(given_mean, sizes, pooled).clone(),
                                                                   repeating(given_variance, sizes, pooled).clone()}
                                                         : moments_of(x, pooled, source);
  const Scaling scaling = scaling_for(moments, eps, source);
  Tensor y = scaled(scaling.apply(x), repeating(weight, sizes, shared));
  if (bias.defined()) y = y + repeating(bias, sizes, shared);
  return {y.reshape(input.sizes()).contiguous(format), moments.mean, moments.variance, scaling.factor};
};

constexpr auto kInputGradient = [](const Tensor& result_grad, const Tensor& input, const Tensor& weight,
                                   const Tensor& mean, const Tensor& factor, const Tensor& eps, IntArrayRef sizes,
                                   IntArrayRef pooled, IntArrayRef shared, MomentSource source) {
  const Tensor x = input.reshape(sizes);
  const Scaling scaling = for_gradient({mean, factor}, x, pooled, source, eps);
  Tensor grad = result_grad.reshape(sizes);
  Tensor slope = scaling.factor;
  // A weight that is constant within a group stays out of the sums, which are then the parameters' gradients too.
  Tensor& weighted = pooled == shared ? slope : grad;
  weighted = scaled(weighted, repeating(weight, sizes, shared));
  if (source != MomentSource::kGiven) {
    const auto count = static_cast<double>(reduced_count(sizes, pooled, "normalisation"));
    const Tensor unit = scaling.apply(x);
    const Tensor through_variance = unit * ((grad * unit).sum(pooled, true) / count);
    if (source != MomentSource::kMeanSquare) grad = grad - grad.sum(pooled, true) / count;
    grad = grad - through_variance;
  }
  return (grad * slope).reshape(input.sizes());
};

constexpr auto kWeightGradient = [](const Tensor& grad, const Tensor& input, const Tensor& mean, const Tensor& factor,
                                    const Tensor& eps, IntArrayRef sizes, IntArrayRef pooled, IntArrayRef shared,
                                    MomentSource source, IntArrayRef weight_sizes) {
  const Tensor x = input.reshape(sizes);
  const Tensor unit = for_gradient({mean, factor}, x, pooled, source, eps).apply(x);
  return (grad.reshape(sizes) * unit).sum(shared, true).reshape(weight_sizes);
};

constexpr auto kBiasGradient = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef shared, IntArrayRef bias_sizes) {
  return grad.reshape(sizes).sum(shared, true).reshape(bias_sizes);
};

IntArrayRef sizes_if_defined(const Tensor& tensor) { return tensor.defined() ? tensor.sizes() : IntArrayRef(); }

}  // namespace

Standardized standardize(const Standardization& how, const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const Moments& given) {
  const auto& [sizes, pooled, shared] = how.grouping;
  MomentSource own = how.centres ? MomentSource::kMeanAndVariance : MomentSource::kMeanSquare;
  if (how.allows_constant_groups && how.eps == 0) own = MomentSource::kMayBeConstant;
  const MomentSource source = given.mean.defined() ? MomentSource::kGiven : own;
  const Scalar eps = how.eps;
  const std::vector<Tensor> values =
      fused_values(kValue, x, weight, bias, given.mean, given.variance, eps, sizes, pooled, shared, source, how.format);
  const Tensor& mean = values[1];
  const Tensor& factor = values[3];
  const Tensor result = differentiable(
      how.node, array_of(values[0]),
      {wrt<"sizes", "pooled_dims", "shared_dims", "source">(x, fused_formula(kInputGradient), x, weight, mean, factor,
                                                            eps, sizes, pooled, shared, source),
       wrt<"sizes", "pooled_dims", "shared_dims", "source", "weight_sizes">(weight, fused_formula(kWeightGradient), x,
                                                                            mean, factor, eps, sizes, pooled, shared,
                                                                            source, sizes_if_defined(weight)),
       wrt<"sizes", "shared_dims", "bias_sizes">(bias, fused_formula(kBiasGradient), sizes, shared,
                                                 sizes_if_defined(bias))});
  return {result, {mean, values[2]}};
}

}  // namespace astern::ops
