#include "astern/engine/ops/distances.h"

#include "astern/engine/modes.h"
#include "core/check.h"
#include "engine/ops/promotion.h"

namespace astern {

using namespace engine;

namespace {

// As in LibTorch, the gradient reaches a length even where that was raised to `eps`.
Tensor unit_vectors(const Tensor& x, int64_t dim, double eps) {
  const Tensor lengths = x.norm(2, dim, true).clone();
  {
    const NoGradGuard no_grad;
    lengths.clamp_min_(eps);
  }
  return x / lengths;
}

}  // namespace

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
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

}  // namespace astern
