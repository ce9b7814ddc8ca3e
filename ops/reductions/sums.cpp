// Sums, products and counts.
#include <utility>

#include "dispatch/prim.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/scans.h"

namespace astern {

using namespace ops;

namespace {

Dtype total_dtype(const Tensor& x, optional<Dtype> dtype, std::string_view op) {
  return dtype.value_or(promote_types(array_of(x, op).dtype(), kInt64));
}

Tensor sum_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  if (x.is_complex() || isComplexType(dtype.value_or(kBool)))
    return on_complex::reduced("sum", x, dims, keepdim, dtype);
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
    return sum_gradient(grad, sizes, dims);
  };
  Array total = reduce("sum", Reducer::kSum, total_dtype(x, dtype, "sum"), x, dims, keepdim);
  return differentiable(name, std::move(total), {wrt<"sizes", "dims">(x, gradient, x.sizes(), dims)});
}

Tensor mean_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> wanted) {
  if (x.is_complex()) return on_complex::reduced("mean", x, dims, keepdim, wanted);
  const Dtype dtype = wanted.value_or(array_of(x, "mean").dtype());
  check_floating("mean", dtype);
  const Array total = reduce("mean", Reducer::kSum, wide(dtype), x, dims, keepdim);
  const Array count = Array::number(reduced_count(x.sizes(), dims, "mean"));
  Array mean = is_narrow(dtype) ? prim::empty(dtype, total.layout(), total.device()) : total;
  prim::map_into(mean, Op::kDiv, wide(dtype), {&total, &count});
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
    return mean_gradient(grad, sizes, dims);
  };
  return differentiable(name, std::move(mean), {wrt<"sizes", "dims">(x, gradient, x.sizes(), dims)});
}

// `dims` holds one dimension, or none for the product of all elements.
Tensor prod_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, IntArrayRef dims) {
    return fused(
        [](const Tensor& grad, const Tensor& x, IntArrayRef dims) {
          if (dims.empty()) return grad * product_of_others(x.flatten(), 0).view_as(x);
          return restore_dims(grad, x.sizes(), dims) * product_of_others(x, wrap_dim(dims[0], x.sizes(), "prod"));
        },
        grad, x.to(grad.dtype()), dims);
  };
  Array product = reduce("prod", Reducer::kProd, total_dtype(x, dtype, "prod"), x, dims, keepdim);
  return differentiable(name, std::move(product), {wrt<"dims">(x, gradient, x, dims)});
}

// On bools, a sum is "or" and a product is "and".
Tensor truth_of(std::string_view op, Reducer reducer, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  const bool reduces_none = dims.has_value() && dims.empty();
  const Tensor truth = wrap(reduces_none ? prim::reduce(reducer, kBool, array_of(x, op), 0)
                                         : reduce(op, reducer, kBool, x, dims, keepdim));
  return x.dtype() == kUInt8 ? truth.to(kUInt8) : truth;
}

}  // namespace

Tensor sum(const Tensor& x, optional<Dtype> dtype) {
  if (const Caster cast{"sum", x}) return sum(cast(x), dtype);
  return sum_of("SumBackward0", x, {}, false, dtype);
}

Tensor sum(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  if (const Caster cast{"sum", x}) return sum(cast(x), dims, keepdim, dtype);
  return sum_of("SumBackward1", x, dims, keepdim, dtype);
}

Tensor ReductionMethods::sum_to_size(IntArrayRef sizes) const {
  const Tensor& x = self(this);
  const IntArrayRef old = array_of(x, "sum_to_size").sizes();
  if (!broadcasts_to(sizes, old)) fail("sum_to_size: {} does not broadcast to the tensor's shape {}", sizes, old);
  if (sizes.empty()) return sum();
  if (sizes == old) return x;
  const int64_t lead = std::ssize(old) - std::ssize(sizes);
  Dims dims;
  for (int64_t d = 0; d < std::ssize(old); ++d) {
    if (d < lead || sizes[d - lead] != old[d]) dims.push_back(d);
  }
  const Tensor total = sum(dims, true);
  return lead == 0 ? total : total.view(sizes);
}

Tensor mean(const Tensor& x, optional<Dtype> dtype) { return mean_of("MeanBackward0", x, {}, false, dtype); }

Tensor mean(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  return mean_of("MeanBackward1", x, dims, keepdim, dtype);
}

Tensor prod(const Tensor& x, optional<Dtype> dtype) {
  if (const Caster cast{"prod", x}) return prod(cast(x), dtype);
  return prod_of("ProdBackward0", x, {}, false, dtype);
}

Tensor prod(const Tensor& x, int64_t dim, bool keepdim, optional<Dtype> dtype) {
  if (const Caster cast{"prod", x}) return prod(cast(x), dim, keepdim, dtype);
  return prod_of("ProdBackward1", x, dim, keepdim, dtype);
}

Tensor nansum(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  constexpr auto value = [](const Tensor& x, IntArrayRef dims, bool keepdim, Dtype dtype) {
    return wrap(reduce("nansum", Reducer::kSum, dtype, x.masked_fill(x.isnan(), 0), dims, keepdim));
  };
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, IntArrayRef dims) {
    return restore_dims(grad, x.sizes(), dims) * (x == x);
  };
  const IntArrayRef reduced = dims;
  return differentiable("NansumBackward0", fused_value(value, x, reduced, keepdim, total_dtype(x, dtype, "nansum")),
                        wrt<"dims">(x, gradient, x, reduced));
}

Tensor nanmean(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  check_floating("nanmean", x);
  check_floating("nanmean", dtype.value_or(x.dtype()));
  return nansum(x, dims, keepdim, dtype) / wrap(reduce("nanmean", Reducer::kSum, kInt64, x == x, dims, keepdim));
}

Tensor trace(const Tensor& x) {
  if (const Caster cast{"trace", x}) return trace(cast(x));
  if (array_of(x, "trace").dim() != 2) fail("trace: expected a matrix, but got shape {}", x.sizes());
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes) {
    return where(positions_along(sizes, 0, grad.device()) == positions_along(sizes, 1, grad.device()), grad, 0);
  };
  return differentiable("TraceBackward0", array_of(x.detach().diagonal().sum()),
                        {wrt<"sizes">(x, gradient, x.sizes())});
}

Tensor any(const Tensor& x) { return any(x, nullopt); }
Tensor any(const Tensor& x, int64_t dim, bool keepdim) { return any(x, IntArrayRef(dim), keepdim); }
Tensor any(const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  return truth_of("any", Reducer::kSum, x, dims, keepdim);
}

Tensor all(const Tensor& x) { return all(x, nullopt); }
Tensor all(const Tensor& x, int64_t dim, bool keepdim) { return all(x, IntArrayRef(dim), keepdim); }
Tensor all(const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  return truth_of("all", Reducer::kProd, x, dims, keepdim);
}

Tensor count_nonzero(const Tensor& x, OptionalIntArrayRef dims) {
  return wrap(reduce("count_nonzero", Reducer::kSum, kInt64, x.to(kBool), dims, false));
}

}  // namespace astern
