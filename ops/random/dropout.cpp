#include "astern/engine/ops/dropout.h"

#include <cmath>

#include "core/check.h"
#include "engine/differentiable.h"
#include "engine/in_place.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"
#include "ops/random/sampling.h"

namespace astern {

using namespace ops;

namespace {

// How far below zero `selu` reaches: the product of its two constants.
constexpr double kSeluDepth = 1.0507009873554805 * 1.6732632423543772;

enum class Unit : uint8_t { kElement, kChannel };
enum class Filling : uint8_t { kZero, kSeluLimit };

// This multiplies by the mask rather than selecting with it, so that a NaN which is dropped still shows, as in
// LibTorch.
constexpr auto kMasked = [](const Tensor& x, const Tensor& keeps, const Tensor& scale) {
  return x * (keeps.to(x.dtype()) * scale);
};

struct DropoutVariant {
  Tensor apply(const Tensor& x, double p, bool train) const { return is_active(x, p, train) ? dropped(x, p) : x; }

  Tensor& apply_in_place(const Tensor& x, double p, bool train) const {
    if (!is_active(x, p, train)) return const_cast<Tensor&>(x);
    return update(op, x, {}, [&](const Tensor& old) { return dropped(old, p); });
  }

  bool is_active(const Tensor& x, double p, bool train) const {
    if (!(p >= 0 && p <= 1)) fail("{}: the probability must be between 0 and 1, but is {}", op, p);
    return array_of(x, op).numel() > 0 && train && p > 0;
  }

  Dims mask_sizes(const Tensor& x) const {
    if (unit == Unit::kElement) return x.sizes();
    if (x.dim() < 2) fail("{}: the input must be [batch, channels, ...], but has shape {}", op, x.sizes());
    Dims sizes = x.sizes().slice(0, 2);
    sizes.resize(x.dim(), 1);
    return sizes;
  }

  Tensor dropped(const Tensor& x, double p) const {
    check_floating(op, x);
    const Tensor keeps = wrap(sample_bernoulli({op, mask_sizes(x), kBool, x.device(), nullopt}, 1 - p));
    if (filling == Filling::kZero || p == 1) {
      const Scalar scale = p == 1 ? 0 : 1 / (1 - p);
      return differentiable("MulBackward0", fused_value(kMasked, x, keeps, scale),
                            {wrt(x, fused_formula(kMasked), keeps, scale)});
    }
    constexpr auto value = [](const Tensor& x, const Tensor& keeps, const Tensor& scale, const Tensor& kept_shift,
                              const Tensor& dropped_shift) {
      return kMasked(x, keeps, scale) + where(keeps, kept_shift.to(x.dtype()), dropped_shift.to(x.dtype()));
    };
    const double scale = 1 / std::sqrt((1 - p) * (1 + p * kSeluDepth * kSeluDepth));
    const double depth = scale * kSeluDepth;
    return differentiable("AddBackward0",
                          fused_value(value, x, keeps, Scalar(scale), Scalar(depth * p), Scalar(depth * (p - 1))),
                          {wrt(x, fused_formula(kMasked), keeps, Scalar(scale))});
  }

  std::string_view op;
  Unit unit;
  Filling filling;
};

constexpr DropoutVariant kPlain{"dropout", Unit::kElement, Filling::kZero};
constexpr DropoutVariant kAlpha{"alpha_dropout", Unit::kElement, Filling::kSeluLimit};
constexpr DropoutVariant kFeature{"feature_dropout", Unit::kChannel, Filling::kZero};
constexpr DropoutVariant kFeatureAlpha{"feature_alpha_dropout", Unit::kChannel, Filling::kSeluLimit};

}  // namespace

Tensor dropout(const Tensor& input, double p, bool train) { return kPlain.apply(input, p, train); }
Tensor alpha_dropout(const Tensor& input, double p, bool train) { return kAlpha.apply(input, p, train); }
Tensor feature_dropout(const Tensor& input, double p, bool train) { return kFeature.apply(input, p, train); }
Tensor feature_alpha_dropout(const Tensor& input, double p, bool train) { return kFeatureAlpha.apply(input, p, train); }

Tensor& dropout_(const Tensor& self, double p, bool train) { return kPlain.apply_in_place(self, p, train); }
Tensor& alpha_dropout_(const Tensor& self, double p, bool train) { return kAlpha.apply_in_place(self, p, train); }
Tensor& feature_dropout_(const Tensor& self, double p, bool train) { return kFeature.apply_in_place(self, p, train); }
Tensor& feature_alpha_dropout_(const Tensor& self, double p, bool train) {
  return kFeatureAlpha.apply_in_place(self, p, train);
}

}  // namespace astern
