// The ops that only complex tensors need.
#include <numbers>

#include "ops/common/autocast.h"
#include "ops/common/elementwise.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

void check_complex(std::string_view op, const Tensor& z) {
  if (!z.is_complex()) fail("{}: expected a complex tensor, but got {}", op, array_of(z, op).dtype());
}

void check_pair(std::string_view op, const Tensor& a, const Tensor& b) {
  check_wide_floating(op, a);
  if (array_of(b, op).dtype() != a.dtype())
    fail("{}: the operands must have one dtype, but are {} and {}", op, a.dtype(), b.dtype());
  common_sizes(op, {&a, &b});
}

}  // namespace

Tensor view_as_real(const Tensor& z) {
  check_complex("view_as_real", z);
  return parts_of(z).alias();
}

Tensor view_as_complex(const Tensor& x) {
  if (const Caster cast{"view_as_complex", x}) return view_as_complex(cast(x));
  check_wide_floating("view_as_complex", x);
  if (x.dim() == 0 || x.size(-1) != 2 || x.stride(-1) != 1) {
    fail("view_as_complex: the last dimension must have size 2 and stride 1, but the shape is {} with strides {}",
         x.sizes(), x.strides());
  }
  return as_complex(x.alias());
}

Tensor complex(const Tensor& real, const Tensor& imag) {
  check_pair("complex", real, imag);
  return as_complex(stack(broadcast_tensors({real, imag}), -1));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  if (const Caster cast{"polar", abs}) return polar(cast(abs), cast(angle));
  check_pair("polar", abs, angle);
  return complex(abs * angle.cos(), abs * angle.sin());
}

Tensor real(const Tensor& z) { return z.is_complex() ? parts_of(z).select(-1, 0) : z; }

Tensor imag(const Tensor& z) {
  check_complex("imag", z);
  return parts_of(z).select(-1, 1);
}

Tensor conj(const Tensor& z) { return z.is_complex() ? as_complex(parts_of(z) * (1 - 2 * arange(2, z.device()))) : z; }

Tensor angle(const Tensor& z) {
  constexpr auto of_real = [](const Tensor& x) {
    return where(x.isnan(), x, (x < 0).to(x.dtype()) * std::numbers::pi);
  };
  if (!z.is_complex()) return differentiable("AngleBackward0", compose_unary("angle", of_real, z), zero_wrt(z));
  constexpr auto value = [](const Tensor& parts) { return atan2(parts.select(-1, 1), parts.select(-1, 0)); };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& parts) {
    const Tensor size = on_complex::abs(as_complex(parts)), safe = size.masked_fill(size == 0, 1);
    return stack({-parts.select(-1, 1) / safe, parts.select(-1, 0) / safe}, -1) * (grad / safe).unsqueeze(-1);
  };
  const Tensor& parts = parts_of(z);
  return differentiable("AngleBackward0", fused_value(value, parts), fused_wrt(parts, gradient, parts));
}

Tensor ComplexMethods::conj() const { return astern::conj(self(this)); }
Tensor ComplexMethods::resolve_conj() const { return self(this); }
Tensor ComplexMethods::angle() const { return astern::angle(self(this)); }

}  // namespace astern
