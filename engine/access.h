// Moving between Tensors and Arrays.
#pragma once

#include <string_view>

#include "astern/engine/tensor.h"
#include "core/array.h"

namespace astern::engine {

/// Throws, naming `op`, if the tensor is undefined or complex.
const Array& array_of(const Tensor& tensor, std::string_view op = "this op");
/// The same, for its shape, dtype and device alone, which a complex tensor has too.
const Array& outline_of(const Tensor& tensor, std::string_view op = "Tensor");

/// A new tensor with no history.
Tensor wrap(Array array);

/// A Scalar as a read-only 0-dim tensor of `value.type()`, for use as an operand. Such a tensor is called a number. In
/// type promotion only its kind (bool, integer or floating-point) counts. In a trace it is an input, so one formula
/// serves every value of a scalar. Arithmetic on numbers alone gives another number, in float64 or int64.
Tensor number(const Scalar& value);
bool is_number(const Tensor& tensor);

/// The tensor whose method is running, from `this` of one of its bases.
template <class Methods>
const Tensor& self(const Methods* methods) {
  return *static_cast<const Tensor*>(methods);
}

}  // namespace astern::engine
