// Activations with a dead zone, or with a slope that is learnt, drawn, or taken from other elements.
#include "astern/engine/ops/activations.h"
#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"
#include "ops/common/shapes.h"
#include "ops/random/sampling.h"

namespace astern {

using namespace ops;

namespace {

// This computes `hardshrink` when `value` is `x`, and the input's gradient for either shrink when `value` is the
// result's gradient.
constexpr auto kOutsideDeadZone = [](const Tensor& value, const Tensor& x, const Tensor& width) {
  return where(abs(x) <= width, 0, value);
};

template <class Body>
Tensor shrink(const char* node, std::string_view op, Body body, const Tensor& x, const Scalar& width) {
  check_floating(op, x);
  return differentiable(node, compose_unary(op, body, x, width), fused_wrt(x, kOutsideDeadZone, x, width));
}

struct RandomSlopes {
  Tensor apply(const char* node, const Tensor& x) const {
    check_floating(op, x);
    if (!(lower <= upper)) fail("{}: the lower bound {} must not exceed the upper bound {}", op, lower, upper);
    const Tensor drawn = training
                             ? wrap(sample_uniform({op, x.sizes(), x.dtype(), x.device(), generator}, lower, upper))
                             : number((lower + upper) / 2);
    constexpr auto sloped = [](const Tensor& value, const Tensor& x, const Tensor& slope, bool training) {
      return where(training ? ~(x <= 0) : x > 0, value, value * slope);  // As in LibTorch, the two modes differ at NaN.
    };
    constexpr auto value = [](const Tensor& x, const Tensor& slope) { return where(x > 0, x, x * slope).contiguous(); };
    return differentiable(node, fused_value(value, x, drawn), fused_wrt<"training">(x, sloped, x, drawn, training));
  }

  std::string_view op;
  double lower;
  double upper;
  bool training;
  const optional<Generator>& generator;
};

}  // namespace

Tensor hardshrink(const Tensor& self, const Scalar& lambd) {
  constexpr auto body = [](const Tensor& x, const Tensor& width) { return kOutsideDeadZone(x, x, width); };
  return shrink("HardshrinkBackward0", "hardshrink", body, self, lambd);
}

Tensor softshrink(const Tensor& self, const Scalar& lambd) {
  constexpr auto body = [](const Tensor& x, const Tensor& width) {
    return kOutsideDeadZone(where(x > 0, x - width, x + width), x, width);
  };
  if (!(lambd.toDouble() >= 0)) fail("softshrink: lambda must not be negative, but is {}", lambd);
  return shrink("SoftshrinkBackward0", "softshrink", body, self, lambd);
}

Tensor prelu(const Tensor& self, const Tensor& weight) {
  if (const Caster cast{"prelu", self}) return prelu(cast(self), cast(weight));
  constexpr std::string_view op = "prelu";
  constexpr auto body = [](const Tensor& x, const Tensor& slope) { return where(x > 0, x, x * slope); };
  constexpr auto by_input = [](const Tensor& grad, const Tensor& x, const Tensor& slope) {
    return where(x > 0, grad, grad * slope);
  };
  constexpr auto by_slope = [](const Tensor& grad, const Tensor& x) { return where(x > 0, 0, grad * x); };
  check_floating(op, self);
  if (array_of(weight, op).dtype() != self.dtype()) {
    fail("{}: the input is {}, but the weight is {}. Convert one with to()", op, self.dtype(), weight.dtype());
  }
  const int64_t channels = self.dim() >= 2 ? self.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    fail("{}: an input of shape {} needs one weight, or one for each of {} channels, but got {}", op, self.sizes(),
         channels, weight.sizes());
  }
  const Tensor slope = weight.reshape(weight.numel() == 1 ? Dims() : sizes_along(self.sizes(), 1));
  return differentiable("PreluKernelBackward0", compose_unary(op, body, self, slope),
                        {fused_wrt(self, by_input, self, slope), fused_wrt(slope, by_slope, self)});
}

Tensor rrelu(const Tensor& self, const Scalar& lower, const Scalar& upper, bool training,
             const optional<Generator>& generator) {
  const RandomSlopes slopes{"rrelu", lower.toDouble(), upper.toDouble(), training, generator};
  return slopes.apply("RreluWithNoiseBackward0", self);
}

Tensor& rrelu_(const Tensor& self, const Scalar& lower, const Scalar& upper, bool training,
               const optional<Generator>& generator) {
  const RandomSlopes slopes{"rrelu_", lower.toDouble(), upper.toDouble(), training, generator};
  return update(slopes.op, self, {}, [&](const Tensor& old) { return slopes.apply("RreluWithNoiseBackward1", old); });
}

Tensor glu(const Tensor& self, int64_t dim) {
  constexpr auto body = [](const Tensor& x, int64_t dim) {
    const int64_t half = x.size(dim) / 2;
    return x.narrow(dim, 0, half) * sigmoid(x.narrow(dim, half, half));
  };
  constexpr auto formula = [](const Tensor& grad, const Tensor& x, int64_t dim) {
    const int64_t half = x.size(dim) / 2;
    const Tensor gate = sigmoid(x.narrow(dim, half, half));
    return cat({grad * gate, grad * gate * (1 - gate) * x.narrow(dim, 0, half)}, dim);
  };
  check_floating("glu", self);
  dim = existing_dim(dim, self.sizes(), "glu");
  if (self.size(dim) % 2 != 0) fail("glu: cannot halve dimension {} of shape {}, which is odd", dim, self.sizes());
  return differentiable("GluBackward0", fused_value(body, self, dim), fused_wrt<"dim">(self, formula, self, dim));
}

}  // namespace astern
