// How a foreach op turns its lists into the calls of a Batch.
#pragma once

#include <string_view>
#include <type_traits>

#include "engine/batch.h"
#include "ops/common/elementwise.h"

namespace astern::ops {

/// Each overload throws, naming `_foreach_<name>`, unless a list has `length` items, at least one, and its tensors are
/// defined.
void check_list(std::string_view name, TensorList list, size_t length);
void check_list(std::string_view name, ArrayRef<Scalar> list, size_t length);
void check_list(std::string_view name, const Tensor& shared, size_t length);
inline void check_list(std::string_view /*name*/, const Scalar& /*shared*/, size_t /*length*/) {}
inline void check_list(std::string_view /*name*/, Dtype /*shared*/, size_t /*length*/) {}

/// Whether the Scalars that accompany these tensors can be lifted, that is, passed as inputs of a kernel. If not, they
/// are attributes: the single-tensor op gets them unchanged, applies its own promotion rules and records its own node.
bool can_lift_scalars(ArrayRef<const Tensor*> tensors);

/// Throws unless the tensors broadcast together. If `in_place`, the common shape must be the first tensor's.
void check_shapes(std::string_view name, size_t index, ArrayRef<const Tensor*> tensors, bool in_place);

namespace rows {

template <class T>
const auto& item(const T& argument, size_t index) {
  if constexpr (requires { typename T::const_iterator; }) {
    return argument[index];
  } else {
    return argument;
  }
}

template <class T>
decltype(auto) keyed(const T& operand) {
  if constexpr (std::is_same_v<T, Scalar>) {
    return Keyed{operand};
  } else {
    return operand;
  }
}

template <class Op, class Body, class Self, class... Others>
bool add_row(Batch& batch, Body body, const Self& self, ArrayRef<const Tensor*> tensors, const Others&... others) {
  if constexpr ((std::is_same_v<Others, Scalar> || ...) && !requires { Op::kKeysScalars; }) {
    if (can_lift_scalars(tensors)) return batch.add(body, self, others...);
  }
  return batch.add(body, self, keyed(others)...);
}

template <class Op, bool in_place, class... Arguments>
variable_list run(std::string_view name, TensorList self, const Arguments&... arguments) {
  check_list(name, self, self.size());
  (check_list(name, arguments, self.size()), ...);
  Batch batch(self.size());
  for (size_t i = 0; i < self.size(); ++i) {
    const auto tensors = tensors_among(self[i], item(arguments, i)...);
    bool fits = false;
    if constexpr (in_place) {
      fits = add_row<Op>(
          batch, [](const auto&... operands) { Op::update(operands...); }, written(self[i]), tensors,
          item(arguments, i)...);
    } else {
      fits = add_row<Op>(
          batch, [](const auto&... operands) { return Op::compute(operands...); }, self[i], tensors,
          item(arguments, i)...);
    }
    if (!fits) check_shapes(name, i, tensors, in_place);
  }
  return batch.run();
}

}  // namespace rows

/// Returns `Op::compute(self[i], arguments[i]...)` for each `i`. An argument that is not a list is passed to every
/// call.
template <class Op, class... Arguments>
variable_list compute_each(std::string_view name, Op /*op*/, TensorList self, const Arguments&... arguments) {
  return rows::run<Op, false>(name, self, arguments...);
}

/// Like `compute_each`, but calls `Op::update`, which changes `self[i]` in place.
template <class Op, class... Arguments>
void update_each(std::string_view name, Op /*op*/, TensorList self, const Arguments&... arguments) {
  rows::run<Op, true>(name, self, arguments...);
}

}  // namespace astern::ops
