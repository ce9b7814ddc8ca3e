// Taking a number apart: its sign, its magnitude, its whole part and its fraction.
#include <cmath>

#include "ops/common/elementwise.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

Tensor rounded(const char* node, Op primitive, const Tensor& self) {
  const std::string_view op = info(primitive).name;
  const Dtype dtype = array_of(self, op).dtype();
  const bool is_whole = isIntegralType(dtype, false);
  return differentiable(node, map(op, is_whole ? Op::kCopy : primitive, dtype, {&self}), zero_wrt(self));
}

}  // namespace

Tensor abs(const Tensor& self) {
  if (self.is_complex()) return on_complex::abs(self);
  return differentiable("AbsBackward0", map("abs", Op::kAbs, {&self}),
                        fused_wrt(self, [](const Tensor& grad, const Tensor& x) { return grad * sign(x); }, self));
}

Tensor sign(const Tensor& self) {
  constexpr auto body = [](const Tensor& x) {
    const Dtype dtype = x.scalar_type();
    return dtype == kBool ? x.clone() : (x > 0).to(dtype) - (x < 0).to(dtype);
  };
  return differentiable("SignBackward0", compose("sign", promoted("sign", {&self}), body, self), zero_wrt(self));
}

Tensor floor(const Tensor& self) { return rounded("FloorBackward0", Op::kFloor, self); }
Tensor ceil(const Tensor& self) { return rounded("CeilBackward0", Op::kCeil, self); }
Tensor round(const Tensor& self) { return rounded("RoundBackward0", Op::kRound, self); }
Tensor trunc(const Tensor& self) { return rounded("TruncBackward0", Op::kTrunc, self); }

Tensor round(const Tensor& self, int64_t decimals) {
  constexpr auto body = [](const Tensor& x, const Tensor& scale, bool is_fine) {
    return is_fine ? round(x * scale) / scale : round(x / scale) * scale;
  };
  check_floating("round", self);
  const Scalar scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return differentiable("RoundBackward1", compose_unary("round", body, self, scale, decimals >= 0), zero_wrt(self));
}

Tensor frac(const Tensor& self) {
  check_floating("frac", self);
  return differentiable("FracBackward0",
                        compose_unary("frac", [](const Tensor& x) { return x - trunc(x); }, self), identity_wrt(self));
}

Tensor& abs_(const Tensor& self) { return in_place("abs_", Op::kAbs, abs, self); }
Tensor& floor_(const Tensor& self) { return in_place("floor_", floor, self); }
Tensor& ceil_(const Tensor& self) { return in_place("ceil_", ceil, self); }
Tensor& round_(const Tensor& self) { return in_place("round_", round, self); }
Tensor& trunc_(const Tensor& self) { return in_place("trunc_", trunc, self); }
Tensor& frac_(const Tensor& self) { return in_place("frac_", frac, self); }

Tensor& PointwiseMethods::sign_() const { return in_place("sign_", astern::sign, self(this)); }

}  // namespace astern
