#include "ops/complex/on_complex.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "astern/engine/ops/tensor_index.h"
#include "engine/fused.h"
#include "ops/common/elementwise.h"
#include "ops/common/shapes.h"

namespace astern::ops::on_complex {
namespace {

Tensor real_of(const Tensor& parts) { return parts.select(-1, 0); }
Tensor imag_of(const Tensor& parts) { return parts.select(-1, 1); }

// The dtype of the parts of a result. Tensors with no dimensions give way to floating-point ones that have some.
Dtype promoted_parts(TensorList tensors) {
  const auto counts = [](const Tensor& tensor) {
    return tensor.dim() > 0 && isFloatingType(toRealValueType(tensor.dtype()));
  };
  const bool has_leader = std::ranges::any_of(tensors, counts);
  Dtype dtype = kFloat32;
  for (const Tensor& tensor : tensors) {
    if (has_leader ? counts(tensor) : !is_number(parts_of(tensor)))
      dtype = promote_types(dtype, toRealValueType(tensor.dtype()));
  }
  return dtype;
}

// `a b`, or `a conj(b)`, on parts.
Tensor product(const Tensor& a, const Tensor& b, bool conjugates) {
  constexpr auto value = [](const Tensor& a, const Tensor& b, bool conjugates) {
    const Tensor x = real_of(a), y = imag_of(a), u = real_of(b), v = conjugates ? -imag_of(b) : imag_of(b);
    return stack({x * u - y * v, x * v + y * u}, -1);
  };
  constexpr auto by_a = [](const Tensor& grad, const Tensor& b, bool conjugates) {
    return product(grad, b, !conjugates);
  };
  constexpr auto by_b = [](const Tensor& grad, const Tensor& a, bool conjugates) {
    return conjugates ? product(a, grad, true) : product(grad, a, true);
  };
  return differentiable("MulBackward0", fused_value(value, a, b, conjugates),
                        {wrt<"conjugates">(a, by_a, b, conjugates), wrt<"conjugates">(b, by_b, a, conjugates)});
}

// A real operand, as a factor of parts.
Tensor as_factor(const Tensor& x, Dtype dtype) { return x.dim() == 0 ? x : x.to(dtype).unsqueeze(-1); }

}  // namespace

bool any(TensorList tensors) { return std::ranges::any_of(tensors, &Tensor::is_complex); }

int64_t dim(const Tensor& z, int64_t dim, std::string_view op) { return existing_dim(dim, z.sizes(), op); }

Dims dims(const Tensor& z, IntArrayRef dims, std::string_view op, bool or_all) {
  Dims all(or_all && dims.empty() ? z.dim() : 0);
  std::iota(all.begin(), all.end(), 0);
  for (const int64_t each : dims) all.push_back(dim(z, each, op));
  return all;
}

Dims followed_by(IntArrayRef list, int64_t last) {
  Dims all = list;
  all.push_back(last);
  return all;
}

std::vector<indexing::TensorIndex> indices(ArrayRef<indexing::TensorIndex> indices) {
  std::vector<indexing::TensorIndex> all = indices.vec();
  const auto is_ellipsis = [](const indexing::TensorIndex& index) {
    return std::holds_alternative<indexing::EllipsisIndexType>(index.value());
  };
  if (std::ranges::none_of(all, is_ellipsis)) all.emplace_back(indexing::Ellipsis);
  all.emplace_back(indexing::Slice());
  return all;
}

Tensor linear(TensorList tensors, FunctionRef<Tensor(TensorList)> op) {
  const Dtype dtype = promoted_parts(tensors);
  std::vector<Tensor> parts;
  for (const Tensor& tensor : tensors) parts.push_back(parts_as(tensor, dtype));
  return as_complex(op(parts));
}

Tensor multilinear(std::string_view name, TensorList tensors, FunctionRef<Tensor(TensorList)> op) {
  constexpr size_t kMostOperands = 8;
  if (tensors.size() > kMostOperands) fail("{}: takes at most {} operands if they are complex", name, kMostOperands);
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype() != tensors[0].dtype())
      fail("{}: cannot multiply {} by {}. Convert with to()", name, tensors[0].dtype(), tensor.dtype());
  }
  std::vector<std::vector<Tensor>> parts;
  for (const Tensor& tensor : tensors) parts.push_back(parts_of(tensor).movedim(-1, 0).contiguous().unbind(0));
  std::vector<Tensor> sums(2), chosen(tensors.size());
  for (unsigned choice = 0; choice < 1U << tensors.size(); ++choice) {
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = parts[i][choice >> i & 1];
    const int power_of_i = std::popcount(choice);
    const Tensor term = op(chosen);
    Tensor& sum = sums[power_of_i % 2];
    sum = !sum.defined() ? term : power_of_i % 4 < 2 ? sum + term : sum - term;
  }
  return as_complex(stack(sums, -1));
}

Tensor reduced(std::string_view op, const Tensor& z, IntArrayRef given, bool keepdim, optional<Dtype> dtype) {
  const Tensor converted = z.to(dtype.value_or(z.dtype()));
  if (z.dim() == 0) return dim_set(given, z.sizes(), op), converted.clone();
  const Dims all = dims(z, given, op, /*or_all=*/true);
  return as_complex(op == "sum" ? parts_of(converted).sum(all, keepdim) : parts_of(converted).mean(all, keepdim));
}

Tensor add(const Tensor& a, const Tensor& b, const Scalar& alpha) {
  broadcast_sizes(a.sizes(), b.sizes(), "add");
  const Device device = a.is_cpu() ? b.device() : a.device();
  const auto placed = [&](const Tensor& x) { return x.dim() == 0 && x.device() != device ? x.to(device) : x; };
  return linear({placed(a), placed(b)}, [&](TensorList parts) { return parts[0].add(parts[1], alpha); });
}

Tensor mul(const Tensor& a, const Tensor& b) {
  if (!a.is_complex()) return on_complex::mul(b, a);
  broadcast_sizes(a.sizes(), b.sizes(), "mul");
  const Dtype dtype = promoted_parts({a, b});
  const Tensor parts = parts_as(a, dtype);
  return as_complex(b.is_complex() ? product(parts, parts_as(b, dtype), false) : parts * as_factor(b, dtype));
}

// The divisor is scaled to about 1, so that its square neither overflows nor vanishes.
Tensor div(const Tensor& a, const Tensor& b) {
  broadcast_sizes(a.sizes(), b.sizes(), "div");
  const Dtype dtype = promoted_parts({a, b});
  const Tensor parts = parts_as(a.dim() == 0 && a.device() != b.device() ? a.to(b.device()) : a, dtype);
  if (!b.is_complex()) return as_complex(parts / as_factor(b, dtype));
  const Tensor divisor = parts_as(b, dtype), scale = divisor.detach().abs().amax(-1, true), unit = divisor / scale;
  return as_complex(
      where(scale == 0, parts.detach() / scale, product(parts, unit, true) / unit.square().sum(-1, true) / scale));
}

Tensor abs(const Tensor& z) {
  constexpr auto value = [](const Tensor& parts) { return hypot(real_of(parts), imag_of(parts)); };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& parts, const Tensor& size) {
    return grad.unsqueeze(-1) * (parts / size.masked_fill(size == 0, 1).unsqueeze(-1));
  };
  const Tensor& parts = parts_of(z);
  return differentiable("AbsBackward0", fused_value(value, parts), fused_wrt(parts, gradient, parts, save_result));
}

// The size is applied as two finite factors, since it may overflow where a part of the result does not.
Tensor exp(const Tensor& z) {
  const Tensor& parts = parts_of(z);
  const double largest =
      z.dtype() == kComplexFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const Tensor root = (real_of(parts) / 2).exp().clamp_max(largest);
  return as_complex(parts_of(polar(root, imag_of(parts))) * root.unsqueeze(-1));
}

Tensor& update(std::string_view op, const Tensor& target, FunctionRef<Tensor(const Tensor&)> compute) {
  const Tensor result = compute(target.clone());
  if (!target.is_complex() || result.sizes() != target.sizes())
    fail("{}: cannot write {} of shape {} to {} of shape {}", op, result.dtype(), result.sizes(), target.dtype(),
         target.sizes());
  return target.copy_(result);
}

}  // namespace astern::ops::on_complex
