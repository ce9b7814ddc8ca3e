// The patterns that most pointwise ops follow, so that each op states only its arithmetic.
//
// A body is a lambda that computes an op's value, and a formula is one that computes a gradient. Neither may capture
// anything: its needs, the tensors, scalars and attributes that it reads, are listed after it and passed as arguments.
#pragma once

#include <string_view>
#include <type_traits>

#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "engine/in_place.h"
#include "ops/common/promotion.h"

namespace astern::ops {

/// Converts an argument that is a Tensor or a Scalar to a tensor operand.
inline const Tensor& operand(const Tensor& tensor) { return tensor; }
inline Tensor operand(const Scalar& value) { return number(value); }

/// Takes the address of a temporary, so that it can be listed in `Operands`.
inline const Tensor* address_of(const Tensor& tensor) { return &tensor; }

/// `x * factor`, where an undefined factor stands for 1.
inline Tensor scaled(const Tensor& x, const Tensor& factor) { return factor.defined() ? x * factor : x; }

/// The arguments that are Tensors.
template <class... Args>
SmallVector<const Tensor*, 4> tensors_among(const Args&... args) {
  SmallVector<const Tensor*, 4> tensors;
  [[maybe_unused]] const auto add = [&]<class T>(const T& arg) {
    if constexpr (std::is_same_v<T, Tensor>) tensors.push_back(&arg);
  };
  (add(args), ...);
  return tensors;
}

/// The two steps of `Converted`.
Tensor widened(const Tensor& tensor, Dtype dtype);
Tensor rounded(Tensor result, Dtype dtype);

/// Calls `Body` after converting each of its tensor arguments to `dtype`. If that is narrow, they go on to float32, and
/// the result is rounded. A number is not rounded on the way.
template <class Body>
struct Converted {
  template <class... Args>
  Tensor operator()(Dtype dtype, const Args&... args) const {
    return rounded(Body()(convert(args, dtype)...), dtype);
  }

  static Tensor convert(const Tensor& tensor, Dtype dtype) { return widened(tensor, dtype); }
  template <class Attribute>
  static Attribute convert(const Attribute& attribute, Dtype /*dtype*/) {
    return attribute;
  }
};

/// Returns `value` in the memory layout that a single primitive on `operands` would produce, regardless of the order in
/// which the steps that computed `value` combined them.
Tensor in_order_of(Operands operands, const Tensor& value);

/// The value of `body(needs...)`, from one kernel; see `fused`. Each Tensor and Scalar reaches `body` as a tensor of
/// `dtype`. Throws, naming `op`, if they do not broadcast.
template <class Body, class... Added>
Array compose(std::string_view op, Dtype dtype, Body /*body*/, const Added&... needs) {
  if (const auto tensors = tensors_among(needs...); !tensors.empty()) common_sizes(op, tensors);
  return fused_value(
      [](Dtype dtype, const auto&... args) {
        return in_order_of(tensors_among(args...), Converted<Body>()(dtype, args...));
      },
      dtype, needs...);
}

/// The operands' promoted dtype, made floating-point if it is not.
template <class... Tensors>
Dtype floating_dtype(std::string_view op, const Tensors&... operands) {
  return promoted_to_floating(op, {&operands...});
}

/// `compose` in `floating_dtype(op, x)`.
template <class Body, class... Added>
Array compose_unary(std::string_view op, Body body, const Tensor& x, const Added&... needs) {
  return compose(op, floating_dtype(op, x), body, x, needs...);
}

/// Like `compose`, but passes `target` as the body's first argument and stores the result in it. It serves as the
/// `write` argument of `update`, for an in-place op.
template <class Body, class... Added>
void compose_into(const Array& target, std::string_view op, Dtype dtype, Body /*body*/, const Added&... needs) {
  const Tensor old = wrap(target);
  check_fits(op, target, common_sizes(op, tensors_among(old, needs...)), dtype);
  fused(
      [](const Tensor& old, Dtype dtype, const auto&... args) {
        const Tensor value = Converted<Body>()(dtype, old, args...);
        prim::map_into(array_of(old), Op::kCopy, dtype, {&array_of(value)});
      },
      written(old), dtype, needs...);
}

/// `wrt` for a formula of several steps, which then runs as one kernel, with its tensors in the gradient's dtype.
template <Literal... kNames, class Lambda, class... Added>
Partial fused_wrt(const Tensor& input, Lambda /*formula*/, const Added&... needs) {
  return wrt<kNames...>(
      input,
      [](const Tensor& grad, const auto&... args) -> Tensor {
        return fused(Converted<Lambda>(), grad.scalar_type(), grad, args...);
      },
      needs...);
}

/// Partials for a derivative that is -1, or that is `factor`.
Partial negated_wrt(const Tensor& input);
Partial scaled_wrt(const Tensor& input, const Scalar& factor);
Partial scaled_wrt(const Tensor& input, const Tensor& factor);

/// Partials for a derivative that is 1 where `mask` is true (or false, for the second), and 0 elsewhere.
Partial where_true_wrt(const Tensor& input, const Tensor& mask);
Partial where_false_wrt(const Tensor& input, const Tensor& mask);

template <class... Args>
using OpOf = std::type_identity_t<Tensor (*)(const Tensor&, const Args&...)>;

/// The in-place form of `compute(self, args...)`.
template <class... Args>
Tensor& in_place(std::string_view op, OpOf<Args...> compute, const Tensor& self, const Args&... args) {
  return update(op, self, tensors_among(args...), [&](const Tensor& old) { return compute(old, args...); });
}

/// The in-place form of an op that is a single `primitive`, which can write to `self` without a temporary.
template <class... Args>
Tensor& in_place(std::string_view op, Op primitive, OpOf<Args...> compute, const Tensor& self, const Args&... args) {
  return update(
      op, self, tensors_among(args...), [&](const Tensor& old) { return compute(old, args...); },
      [&](const Array& target) { map_into(target, op, primitive, {&self, address_of(operand(args))...}); });
}

}  // namespace astern::ops
