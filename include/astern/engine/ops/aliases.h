// LibTorch's second names for ops, most of them NumPy's, and the methods that it offers as functions too.
#pragma once

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern {

/// Each is exactly the op that it calls: see pointwise.h and comparison.h.
inline Tensor multiply(const Tensor& a, const Tensor& b) { return mul(a, b); }
inline Tensor multiply(const Tensor& a, const Scalar& b) { return mul(a, b); }
inline Tensor divide(const Tensor& a, const Tensor& b) { return div(a, b); }
inline Tensor divide(const Tensor& a, const Scalar& b) { return div(a, b); }
inline Tensor true_divide(const Tensor& a, const Tensor& b) { return div(a, b); }
inline Tensor true_divide(const Tensor& a, const Scalar& b) { return div(a, b); }
inline Tensor subtract(const Tensor& a, const Tensor& b) { return sub(a, b); }
inline Tensor subtract(const Tensor& a, const Scalar& b) { return sub(a, b); }
inline Tensor greater(const Tensor& a, const Tensor& b) { return gt(a, b); }
inline Tensor greater(const Tensor& a, const Scalar& b) { return gt(a, b); }
inline Tensor greater_equal(const Tensor& a, const Tensor& b) { return ge(a, b); }
inline Tensor greater_equal(const Tensor& a, const Scalar& b) { return ge(a, b); }
inline Tensor less(const Tensor& a, const Tensor& b) { return lt(a, b); }
inline Tensor less(const Tensor& a, const Scalar& b) { return lt(a, b); }
inline Tensor less_equal(const Tensor& a, const Tensor& b) { return le(a, b); }
inline Tensor less_equal(const Tensor& a, const Scalar& b) { return le(a, b); }
inline Tensor not_equal(const Tensor& a, const Tensor& b) { return ne(a, b); }
inline Tensor not_equal(const Tensor& a, const Scalar& b) { return ne(a, b); }

/// Likewise, down to the name in errors and in `grad_fn()`.
inline Tensor absolute(const Tensor& x) { return abs(x); }
inline Tensor negative(const Tensor& x) { return neg(x); }
inline Tensor sgn(const Tensor& x) { return sign(x); }
inline Tensor arcsin(const Tensor& x) { return asin(x); }
inline Tensor arccos(const Tensor& x) { return acos(x); }
inline Tensor arctan(const Tensor& x) { return atan(x); }
inline Tensor argwhere(const Tensor& x) { return nonzero(x); }
inline Tensor arctan2(const Tensor& y, const Tensor& x) { return atan2(y, x); }
inline Tensor concatenate(TensorList tensors, int64_t dim = 0) { return cat(tensors, dim); }
inline Tensor moveaxis(const Tensor& x, int64_t from, int64_t to) { return movedim(x, from, to); }
inline Tensor moveaxis(const Tensor& x, IntArrayRef from, IntArrayRef to) { return movedim(x, from, to); }

/// The methods of `Tensor`, as functions. `detach` shares the elements.
inline Tensor detach(const Tensor& x) { return x.detach(); }
inline int64_t numel(const Tensor& x) { return x.numel(); }
inline bool is_floating_point(const Tensor& x) { return x.is_floating_point(); }

/// `dtype()` and `scalar_type()` have one type here.
inline Dtype typeMetaToScalarType(Dtype dtype) { return dtype; }

}  // namespace astern
#pragma GCC visibility pop
