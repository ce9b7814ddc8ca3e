// A complex tensor is a wrapper around its parts: a real tensor with one more dimension, for the real and the imaginary
// part. Only the parts have data and a history, so the engine, the compiler and the kernels never meet a complex
// number. LibTorch's gradient of a complex tensor is exactly the gradient of those parts.
//
// `array_of` and `impl_of` throw for a wrapper. So an op takes complex tensors only if it says how.
#pragma once

#include "engine/access.h"

namespace astern::engine {

/// Wraps floating-point parts whose last size is 2.
Tensor as_complex(Tensor parts);

/// The parts of a complex tensor. Any other is returned as it is.
const Tensor& parts_of(const Tensor& tensor);

/// A view of the real or the imaginary part, given the parts.
Tensor part_of(const Tensor& parts, bool is_imaginary);

/// The parts of any tensor, in the floating-point `dtype`. A real one gets zeros as its imaginary part.
Tensor parts_as(const Tensor& tensor, Dtype dtype);

/// Brings the wrapper's shape, dtype and device up to date, after its parts have got other data.
void refresh(const Tensor& wrapper);

}  // namespace astern::engine
