// What losses share: each computes a term for every element or sample, and then combines them.
#pragma once

#include <string_view>

#include "astern/engine/ops/losses.h"
#include "ops/common/elementwise.h"
#include "ops/reductions/reduction.h"

namespace astern::ops {

/// Throws, naming `op`, unless `reduction` is a `Reduction`.
inline void check_reduction(std::string_view op, int64_t reduction) {
  if (reduction < Reduction::None || reduction > Reduction::Sum) {
    fail("{}: the reduction {} is not Reduction::None, Mean or Sum", op, reduction);
  }
}

inline Tensor combine_terms(std::string_view op, const Tensor& terms, int64_t reduction) {
  check_reduction(op, reduction);
  if (reduction == Reduction::None) return terms;
  if (reduction == Reduction::Sum) return terms.sum();
  check_floating(op, terms);
  return terms.mean();
}

/// The derivative of `combine_terms` with respect to each of `count` terms.
inline Scalar share_of_term(int64_t reduction, int64_t count) {
  return reduction == Reduction::Mean ? 1 / static_cast<double>(count) : 1;
}

/// Like `compose`, but the terms that `body` computes are also reduced, in the same fused call.
template <class Body, class... Added>
Array loss_value(std::string_view op, Dtype dtype, int64_t reduction, Body body, const Added&... needs) {
  check_reduction(op, reduction);
  if (reduction == Reduction::None) return compose(op, dtype, body, needs...);
  check_read(op, checked_numel(common_sizes(op, tensors_among(needs...)), op));
  return fused_value(
      [](int64_t reduction, const auto&... args) { return combine_terms("", Converted<Body>()(args...), reduction); },
      reduction, dtype, needs...);
}

/// Throws, naming `op`, if the gradient of `tensor`, the loss's `role`, would be needed.
inline void check_is_constant(std::string_view op, std::string_view role, const Tensor& tensor) {
  if (records({&tensor})) fail("{}: there is no gradient for the {}. Pass it detached", op, role);
}

/// Returns the class weights, or an undefined tensor if there are none. Throws, naming `op`, unless they are a vector
/// of `classes` elements in `input`'s dtype.
inline Tensor class_weights(std::string_view op, const optional<Tensor>& weight, const Tensor& input, int64_t classes) {
  if (!weight || !weight->defined()) return {};
  if (weight->sizes() != classes || weight->dtype() != input.dtype()) {
    fail("{}: expected {} weights of shape [{}], but got {} of shape {}", op, input.dtype(), classes, weight->dtype(),
         weight->sizes());
  }
  return *weight;
}

}  // namespace astern::ops
