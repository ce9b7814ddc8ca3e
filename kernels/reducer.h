// What every back end needs to know of a reduction.
#pragma once

#include <limits>

#include "core/primitive.h"

namespace astern::kernels {

constexpr Op combining_op(Reducer reducer) {
  if (reducer == Reducer::kSum) return Op::kAdd;
  if (reducer == Reducer::kProd) return Op::kMul;
  return reducer == Reducer::kMax ? Op::kMaximum : Op::kMinimum;
}

constexpr Dtype accumulator_dtype(Reducer reducer, Dtype dtype) {
  return dtype == kFloat32 && (reducer == Reducer::kSum || reducer == Reducer::kProd) ? kFloat64 : dtype;
}

/// The result of reducing nothing.
template <class T>
constexpr T identity(Reducer reducer) {
  using Limits = std::numeric_limits<T>;
  if (reducer == Reducer::kSum || reducer == Reducer::kProd) return static_cast<T>(reducer == Reducer::kProd);
  if constexpr (Limits::has_infinity) return reducer == Reducer::kMax ? -Limits::infinity() : Limits::infinity();
  return reducer == Reducer::kMax ? Limits::lowest() : Limits::max();
}

}  // namespace astern::kernels
