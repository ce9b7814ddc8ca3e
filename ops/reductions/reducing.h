// What reductions share. In each, `dims` is as the user gave it: empty means all.
#pragma once

#include <string_view>
#include <tuple>

#include "core/primitive.h"
#include "engine/differentiable.h"
#include "ops/common/vocabulary.h"

namespace astern::ops {

/// Throws, naming `op`, if `count` elements are more than one op may read. An op that is composed of reductions checks
/// this first, or the error would name one of those.
void check_read(std::string_view op, int64_t count);

/// How many elements go into each result. Throws, naming `op`, if `dims` is invalid, and as `check_read` does.
int64_t reduced_count(IntArrayRef sizes, IntArrayRef dims, std::string_view op);

/// Throws, naming `op`, if that count is 0, so that there is no largest or smallest element.
void check_has_choice(IntArrayRef sizes, IntArrayRef dims, std::string_view op);

/// `prim::reduce`, with its arguments checked.
Array reduce(std::string_view op, Reducer reducer, Dtype dtype, const Tensor& x, IntArrayRef dims, bool keepdim);

/// A reduction's result, or its gradient, as a view that broadcasts to the input's `sizes`.
Tensor restore_dims(const Tensor& reduced, IntArrayRef sizes, IntArrayRef dims);

/// The gradient of a sum, and of a mean.
Tensor sum_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims);
Tensor mean_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims);

/// Where `x` holds `best`, its maximum or minimum. That is NaN whenever an element is.
Tensor holds_extreme(const Tensor& x, const Tensor& best);

/// For a result that is one of `x`'s elements: all that equal it share the gradient, as do NaNs.
Partial shared_by_ties(const Tensor& x);

/// The elements of `x` that the new, dense `indices` name along `dim`, in the same layout, with a node named `name`;
/// and the indices. They may lack that dimension.
std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices);
/// The same, where the values are known already. They have the sizes of the indices.
std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices,
                                              const Array& values);

}  // namespace astern::ops
