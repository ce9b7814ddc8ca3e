// What the ordinary ops do if an operand is complex. Each works on the parts; see engine/complex.h.
#pragma once

#include <string_view>

#include "core/function_ref.h"
#include "engine/complex.h"
#include "ops/common/prelude.h"

namespace astern::ops::on_complex {

inline bool any(const Tensor& a, const Tensor& b) { return a.is_complex() || b.is_complex(); }
bool any(TensorList tensors);

// Arguments about a complex tensor, as they apply to its parts.

/// An existing dimension, counted from the front.
int64_t dim(const Tensor& z, int64_t dim, std::string_view op);
/// The same for several. With `or_all`, an empty list stands for all.
Dims dims(const Tensor& z, IntArrayRef dims, std::string_view op, bool or_all = false);
/// The list, and then `last`.
Dims followed_by(IntArrayRef list, int64_t last);
std::vector<indexing::TensorIndex> indices(ArrayRef<indexing::TensorIndex> indices);
inline TensorOptions options(const TensorOptions& options) { return options.dtype(toRealValueType(options.dtype())); }

/// Applies `op`, which is linear, to the parts of all the tensors, in their promoted dtype.
Tensor linear(TensorList tensors, FunctionRef<Tensor(TensorList parts)> op);
/// Applies `op`, which is linear in each of its real operands, to each choice of one part from each tensor.
Tensor multilinear(std::string_view name, TensorList tensors, FunctionRef<Tensor(TensorList)> op);
/// `sum` or `mean`.
Tensor reduced(std::string_view op, const Tensor& z, IntArrayRef dims, bool keepdim, optional<Dtype> dtype);

Tensor add(const Tensor& a, const Tensor& b, const Scalar& alpha);
Tensor mul(const Tensor& a, const Tensor& b);
Tensor div(const Tensor& a, const Tensor& b);
Tensor abs(const Tensor& z);
Tensor exp(const Tensor& z);

/// Makes `target` equal `compute(target)`, whose derivative may save its operand.
Tensor& update(std::string_view op, const Tensor& target, FunctionRef<Tensor(const Tensor&)> compute);

}  // namespace astern::ops::on_complex
