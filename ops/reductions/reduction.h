// What reductions share. In each function, `dims` is as the user gave it, and an empty list means all dimensions.
#pragma once

#include <string_view>
#include <tuple>

#include "core/primitive.h"
#include "engine/differentiable.h"
#include "ops/common/prelude.h"

namespace astern::ops {

/// Throws, naming `op`, if `count` elements are more than one op may read. An op that is composed of reductions checks
/// this first, or the error would name an inner reduction.
void check_read(std::string_view op, int64_t count);

/// How many elements go into each result. Throws, naming `op`, if `dims` is invalid, and as `check_read` does.
int64_t reduced_count(IntArrayRef sizes, IntArrayRef dims, std::string_view op);

/// Throws, naming `op`, if `reduced_count` is 0, so that there is no largest or smallest element.
void check_has_choice(IntArrayRef sizes, IntArrayRef dims, std::string_view op);

/// `prim::reduce`, with its arguments checked.
Array reduce(std::string_view op, Reducer reducer, Dtype dtype, const Tensor& x, IntArrayRef dims, bool keepdim);

/// A reduction's result, or its gradient, as a view that broadcasts to the input's `sizes`.
Tensor restore_dims(const Tensor& reduced, IntArrayRef sizes, IntArrayRef dims);

/// The gradient of a sum, and of a mean.
Tensor sum_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims);
Tensor mean_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims);

/// A mask of the elements of `x` that equal `best`, its maximum or minimum. NaNs are included, since the extreme is NaN
/// whenever an element is.
Tensor holds_extreme(const Tensor& x, const Tensor& best);

/// The partial for a result that is one of `x`'s elements. All the elements that equal the result share the gradient
/// evenly, as do NaNs.
Partial shared_by_ties(const Tensor& x);

/// Returns the elements of `x` at `indices` along `dim`, with a node named `name`, and the indices as a tensor.
/// `indices` must be a new, dense array, and may lack dimension `dim`. The values get the same layout as the indices.
std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices);
/// An overload for when the `values` are already known. They must have the same sizes as `indices`.
std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices,
                                              const Array& values);

/// The result of reducing nothing, such as -inf for a maximum.
Scalar identity_of(Reducer reducer, Dtype dtype);

}  // namespace astern::ops
