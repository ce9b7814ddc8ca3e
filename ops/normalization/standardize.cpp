#include "ops/normalization/standardize.h"

#include <algorithm>
#include <cmath>

#include "ops/common/elementwise.h"
#include "ops/common/fused_formula.h"
#include "ops/reductions/reduction.h"

namespace astern::ops {
namespace {

// Where the moments come from. `kMayBeConstant` is `kMeanAndVariance`, but scales a group that has no variance by 0.
enum class MomentSource : uint8_t { kMeanAndVariance, kMayBeConstant, kMeanSquare, kGiven };

Tensor in_wide(const Tensor& x) { return x.to(wide(x.dtype())); }

// `values`, which may be undefined, in their wide dtype and in the shape that repeats them along `dims` of `sizes`.
Tensor repeating(const Tensor& values, IntArrayRef sizes, IntArrayRef dims) {
  if (!values.defined()) return {};
  Dims shape = sizes;
  for (const int64_t dim : dims) shape[dim] = 1;
  return in_wide(values.reshape(shape));
}

Tensor centred(const Tensor& x, const Tensor& mean) { return mean.defined() ? x - mean : x; }

// Takes sums over the groups of `x`, or of a tensor like it.
//
// With channels last, or very large groups, a kernel cannot keep a group in the cache while it passes over it several
// times. Nor can it fill its vectors from the few channels that one group has. So the pixels of each channel are summed
// first, in one pass. The channels of a group then each get a copy of its totals.
class GroupSums {
 public:
  GroupSums(const Tensor& x, IntArrayRef pooled, IntArrayRef shared) : pooled_(pooled) {
    const auto has = [](IntArrayRef dims, int64_t dim) { return std::ranges::count(dims, dim) > 0; };
    for (const int64_t dim : pooled) (has(shared, dim) ? pixels_ : channels_).push_back(dim);
    for (int64_t dim = 0; dim < x.dim(); ++dim)
      goes_by_channel_ |= x.size(dim) > 1 && x.stride(dim) == 1 && !has(shared, dim);
    goes_by_channel_ |= !channels_.empty() && reduced_count(x.sizes(), pooled, "normalisation") > kMostInCache;
    goes_by_channel_ &= !pixels_.empty() && channels_.size() <= 1 && x.numel() > 0;
  }

  // A sum over groups is `end_sum(begin_sum(x))`. The first sums the pixels if that pays, and otherwise does nothing.
  // Either way the weight may be applied between the two, and the parameters' gradients can go on from the first.
  Tensor begin_sum(const Tensor& x) const { return sums_pixels_first() ? x.sum(pixels_, true) : x; }
  Tensor end_sum(const Tensor& x) const { return sums_pixels_first() ? across_channels(x) : x.sum(pooled_, true); }

  // Subtracting the mean before squaring keeps the variance accurate far from zero.
  Moments moments(const Tensor& x, MomentSource source) const {
    if (goes_by_channel_ && source != MomentSource::kMeanSquare) return moments_by_channel(x);
    const Tensor mean = source == MomentSource::kMeanSquare ? Tensor() : x.mean(pooled_, true);
    const Tensor deviation = centred(x, mean);
    return {mean, (deviation * deviation).mean(pooled_, true)};
  }

 private:
  bool sums_pixels_first() const { return goes_by_channel_ || channels_.empty(); }

  // Each channel gets its group's total, as a sum over a new dimension. A copy would be optimised away.
  Tensor across_channels(const Tensor& sums) const {
    constexpr int64_t kChannelsThatFillVectors = 64;
    if (channels_.empty()) return sums;
    const int64_t dim = channels_[0];
    if (sums.size(dim) >= kChannelsThatFillVectors) return sums.sum(dim, true);
    Dims sizes = sums.sizes();
    sizes.insert_at(dim, sums.size(dim));
    return sums.unsqueeze(dim).expand(sizes).sum(dim + 1);
  }

  // In float64, any one element of a float32 channel is near enough to its mean to take its place.
  Moments moments_by_channel(const Tensor& x) const {
    Tensor origin = x.detach();
    for (const int64_t dim : pixels_) origin = origin.narrow(dim, 0, 1);
    if (x.dtype() != kFloat32) origin = x.detach().mean(pixels_, true);
    origin = where(origin.isfinite(), origin, 0).to(kFloat64);
    const Tensor deviation = x.to(kFloat64) - origin, shift = deviation.mean(pixels_, true);
    Tensor mean = origin + shift, variance = (deviation * deviation).mean(pixels_, true) - shift * shift;
    if (!channels_.empty()) {
      const auto count = static_cast<double>(x.size(channels_[0]));
      const Tensor of_channels = std::exchange(mean, across_channels(mean) / count), distance = of_channels - mean;
      variance = across_channels(variance + distance * distance) / count;
    }
    return {mean.to(x.dtype()), variance.clamp_min(0).to(x.dtype())};
  }

  static constexpr int64_t kMostInCache = 1 << 15;  // The elements of a group.

  IntArrayRef pooled_;
  Dims pixels_, channels_;  // The pooled dimensions along which the weight repeats, and the others.
  bool goes_by_channel_ = false;
};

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

// Returns the result in `dtype`. The mean, the variance and the scaling's factor follow, and are never narrow.
constexpr auto kValue = [](const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& given_mean,
                           const Tensor& given_variance, const Tensor& eps, IntArrayRef sizes, IntArrayRef pooled,
                           IntArrayRef shared, MomentSource source, MemoryFormat format,
                           Dtype dtype) -> std::vector<Tensor> {
  const Tensor x = in_wide(input.reshape(sizes));
  // Given moments are copied, since running statistics may be updated before backward.
  const Moments moments = source == MomentSource::kGiven ? Moments{repeating(given_mean, sizes, pooled).clone(),
                                                                   repeating(given_variance, sizes, pooled).clone()}
                                                         : GroupSums(x, pooled, shared).moments(x, source);
  const Scaling scaling = scaling_for(moments, eps, source);
  Tensor y = scaled(scaling.apply(x), repeating(weight, sizes, shared));
  if (bias.defined()) y = y + repeating(bias, sizes, shared);
  return {y.to(dtype).reshape(input.sizes()).contiguous(format), moments.mean, moments.variance, scaling.factor};
};

// Returns those of the input, the weight and the bias that are wanted. The last two keep the dimensions of `sizes`.
constexpr auto kGradients = [](const Tensor& result_grad, const Tensor& input, const Tensor& weight, const Tensor& mean,
                               const Tensor& factor, const Tensor& eps, IntArrayRef sizes, IntArrayRef pooled,
                               IntArrayRef shared, MomentSource source, uint64_t wanted, Dtype dtype) {
  const Tensor grad = in_wide(result_grad.reshape(sizes)), gain = repeating(weight, sizes, shared);
  if (!input.defined()) return std::vector{Tensor(), Tensor(), grad.sum(shared, true)};
  const Tensor x = in_wide(input.reshape(sizes));
  const GroupSums sums(x, pooled, shared);
  // The saved scaling has no history, so it is computed again for a gradient that will itself be differentiated.
  const bool is_recorded = source != MomentSource::kGiven && records({&x});
  const Scaling scaling = is_recorded ? scaling_for(sums.moments(x, source), eps, source) : Scaling{mean, factor};
  const Tensor unit = scaling.apply(x), of_bias = sums.begin_sum(grad), of_weight = sums.begin_sum(grad * unit);

  std::vector<Tensor> gradients(3);
  if (Wanted(wanted)[0]) {
    Tensor slope = scaled(grad, gain);
    if (source != MomentSource::kGiven) {
      const auto count = static_cast<double>(reduced_count(sizes, pooled, "normalisation"));
      if (source != MomentSource::kMeanSquare) slope = slope - sums.end_sum(scaled(of_bias, gain)) / count;
      slope = slope - unit * (sums.end_sum(scaled(of_weight, gain)) / count);
    }
    gradients[0] = (slope * scaling.factor).to(dtype).reshape(input.sizes());
  }
  if (Wanted(wanted)[1]) gradients[1] = of_weight.sum(shared, true);
  if (Wanted(wanted)[2]) gradients[2] = of_bias.sum(shared, true);
  return gradients;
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
  const std::vector<Tensor> values = fused_values(kValue, x, weight, bias, given.mean, given.variance, eps, sizes,
                                                  pooled, shared, source, how.format, x.dtype());
  const Tensor& mean = values[1];
  const Tensor& factor = values[3];
  constexpr auto gradients = [](TensorList grads, Wanted wanted, IntArrayRef weight_sizes, IntArrayRef bias_sizes,
                                const auto&... needs) {
    std::vector<Tensor> all = fused(kGradients, grads[0], needs..., uint64_t{wanted.to_ulong()}, grads[0].dtype());
    if (wanted[1]) all[1] = all[1].reshape(weight_sizes);
    if (wanted[2]) all[2] = all[2].reshape(bias_sizes);
    return all;
  };
  const Tensor none;  // What no gradient needs is not saved.
  const Tensor result =
      differentiable(how.node, array_of(values[0]),
                     wrt_all<"weight_sizes", "bias_sizes", "sizes", "pooled_dims", "shared_dims", "source">(
                         {&x, &weight, &bias}, gradients, sizes_if_defined(weight), sizes_if_defined(bias),
                         x.requires_grad() || weight.requires_grad() ? x : none, x.requires_grad() ? weight : none,
                         mean, factor, eps, sizes, pooled, shared, source));
  return {result, {mean, values[2]}};
}

}  // namespace astern::ops
