#include "astern/engine/ops/distances.h"

#include <algorithm>
#include <cmath>

#include "astern/engine/modes.h"
#include "astern/engine/ops/linalg.h"
#include "core/check.h"
#include "engine/differentiable.h"
#include "ops/common/autocast.h"
#include "ops/common/fused_formula.h"
#include "ops/common/promotion.h"

namespace astern {

using namespace ops;

namespace {

constexpr int64_t kMostRowsWithoutProduct = 25;

// As in LibTorch, the gradient reaches a length even where that was raised to `eps`.
Tensor unit_vectors(const Tensor& x, int64_t dim, double eps) {
  const Tensor lengths = x.norm(2, dim, true).clone();
  {
    const NoGradGuard no_grad;
    lengths.clamp_min_(eps);
  }
  return x / lengths;
}

Tensor distances(const Tensor& a, const Tensor& b, double p, bool by_product) {
  if (!by_product) return norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1);
  const Tensor squares = square(a).sum(-1, true) + square(b).sum(-1).unsqueeze(-2);
  return sqrt((squares - 2 * matmul(a, b.mT())).clamp_min(0));
}

// The gradient of `a`. It is taken as 0 where two rows are equal.
Tensor distances_gradient(const Tensor& grad, const Tensor& a, const Tensor& b, const Tensor& result, double p,
                          bool by_product) {
  const Tensor divisor = where(result == 0, 1, result);
  if (by_product) {
    const Tensor weights = where(result == 0, 0, grad / divisor);
    return a * weights.sum(-1, true) - matmul(weights, b);
  }
  const Tensor gap = a.unsqueeze(-2) - b.unsqueeze(-3);
  const auto slope = [&] {
    if (p == 0) return zeros_like(gap);
    if (p == 1) return sign(gap);
    if (p == 2) return gap / divisor.unsqueeze(-1);
    if (std::isinf(p)) return sign(gap) * (abs(gap) == result.unsqueeze(-1));
    return sign(gap) * pow(where(gap == 0, 1, abs(gap)) / divisor.unsqueeze(-1), p - 1);
  };
  return (grad.unsqueeze(-1) * slope()).sum(-2);
}

}  // namespace

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  if (const Caster cast{"cosine_similarity", x1}) return cosine_similarity(cast(x1), cast(x2), dim, eps);
  constexpr std::string_view op = "cosine_similarity";
  const Dtype dtype = promoted(op, {&x1, &x2});
  check_floating(op, dtype);
  if (!(eps >= 0)) fail("{}: eps must not be negative, but is {}", op, eps);
  const Dims sizes = common_sizes(op, {&x1, &x2});
  wrap_dim(dim, sizes, op);
  const auto units = [&](const Tensor& x) {
    return unit_vectors(x.sizes() == sizes ? x.to(dtype) : x.to(dtype).expand(sizes), dim, eps);
  };
  const Tensor first = units(x1);
  return (first * units(x2)).sum(dim);
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  common_sizes("pairwise_distance", {&x1, &x2});
  return (x1 - x2 + eps).norm(p, -1, keepdim);
}

Tensor cdist(const Tensor& a, const Tensor& b, double p, optional<int64_t> compute_mode) {
  if (const Caster cast{"cdist", a}) return cdist(cast(a), cast(b), p, compute_mode);
  constexpr auto value = [](const auto&... arguments) { return distances(arguments...).contiguous(); };
  constexpr auto gradient = [](const auto&... arguments) { return distances_gradient(arguments...); };
  constexpr auto by_b = [](const Tensor& grad, const Tensor& a, const Tensor& b, const Tensor& result, double p,
                           bool by_product) {
    return fused(decltype(gradient)(), grad.mT(), b, a, result.mT(), p, by_product);
  };
  check_floating("cdist", a);
  if (a.dim() < 2 || array_of(b, "cdist").dim() < 2 || a.size(-1) != b.size(-1) || a.dtype() != b.dtype()) {
    fail("cdist: expected matrices of one dtype with rows of one length, but got {} {} and {} {}", a.dtype(), a.sizes(),
         b.dtype(), b.sizes());
  }
  broadcast_sizes(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2), "cdist");
  const int64_t choice = compute_mode.value_or(0);
  if (!(p >= 0)) fail("cdist: p must not be negative, but is {}", p);
  if (choice < 0 || choice > 2) fail("cdist: compute_mode must be 0, 1 or 2, but is {}", choice);
  if (a.size(-1) == 0) p = 1;  // Every distance is 0, but there would be no largest gap to take.
  const bool by_product =
      p == 2 && (choice == 1 || (choice == 0 && std::max(a.size(-2), b.size(-2)) > kMostRowsWithoutProduct));
  return differentiable("CdistBackward0", fused_value(value, a, b, p, by_product),
                        {wrt<"p", "by_product">(a, fused_formula(gradient), a, b, save_result, p, by_product),
                         wrt<"p", "by_product">(b, by_b, a, b, save_result, p, by_product)});
}

}  // namespace astern
