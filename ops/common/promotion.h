// The front end of a pointwise op: it validates, promotes and broadcasts, so that primitives see uniform operands.
#pragma once

#include <string_view>

#include "core/primitive.h"
#include "ops/common/prelude.h"

namespace astern::ops {

using Operands = ArrayRef<const Tensor*>;

/// The dtype in which the operands are combined; see `astern::result_type`. Throws, naming `op`, if one is undefined.
/// Numbers alone are combined in their own dtype, whatever the default is.
Dtype promoted(std::string_view op, Operands operands);
/// Like `promoted`, but the result is made floating-point if it is not.
Dtype promoted_to_floating(std::string_view op, Operands operands);

/// `dtype` if it is floating-point, and otherwise the default dtype.
inline Dtype floating(Dtype dtype) { return isFloatingType(dtype) ? dtype : get_default_dtype(); }

/// Throws, naming `op`, unless the tensor is floating-point.
void check_floating(std::string_view op, const Tensor& tensor);
void check_floating(std::string_view op, Dtype dtype);
/// The same, but it must not be narrow.
void check_wide_floating(std::string_view op, const Tensor& tensor);

/// Throws, naming `op`, unless the tensor is bool.
void check_mask(std::string_view op, const Tensor& mask);

/// Throws, naming `op`, unless the two have one dtype.
void check_same_dtype(std::string_view op, const Tensor& a, const Tensor& b);

/// The shape to which all the operands broadcast. Throws, naming `op`, if there is none.
Dims common_sizes(std::string_view op, Operands operands);

/// Calls `prim::map`, but throws an `Error` that names `op` if the shapes do not broadcast or `primitive` does not take
/// `dtype`.
Array map(std::string_view op, Op primitive, Dtype dtype, Operands operands);

/// Like the `map` above, in the operands' promoted dtype. That is made floating-point if the primitive takes no other
/// kind.
Array map(std::string_view op, Op primitive, Operands operands);

/// Like the two forms of `map`, but these call `check_fits` and store the result in `target`. They serve as the `write`
/// argument of `update`, for an in-place op.
void map_into(const Array& target, std::string_view op, Op primitive, Dtype dtype, Operands operands);
void map_into(const Array& target, std::string_view op, Op primitive, Operands operands);

}  // namespace astern::ops
