// Sums, products and counts.
#include <utility>

#include "compiler/prim.h"
#include "engine/differentiable.h"
#include "engine/ops/promotion.h"
#include "engine/ops/reducing.h"
#include "engine/ops/shapes.h"

namespace astern {

using namespace engine;

namespace {

Dtype total_dtype(const Tensor& x, optional<Dtype> dtype, std::string_view op) {
  return dtype.value_or(promote_types(array_of(x, op).dtype(), kInt64));
}

Tensor sum_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
    return sum_gradient(grad, sizes, dims);
  };
  Array total = reduce("sum", Reducer::kSum, total_dtype(x, dtype, "sum"), x, dims, keepdim);
  return differentiable(name, std::move(total), {wrt(x, gradient, x.sizes(), dims)});
}

Tensor mean_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> wanted) {
  const Dtype dtype = wanted.value_or(array_of(x, "mean").dtype());
  check_floating("mean", dtype);
  Array total = reduce("mean", Reducer::kSum, dtype, x, dims, keepdim);
  const Array count = Array::number(reduced_count(x.sizes(), dims, "mean"));
  prim::map_into(total, Op::kDiv, dtype, {&total, &count});
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
    return mean_gradient(grad, sizes, dims);
  };
  return differentiable(name, std::move(total), {wrt(x, gradient, x.sizes(), dims)});
}

// `scale` times the product of the other elements along `dim`. Multiplying the two halves together leaves the same
// problem at half the size. Nothing is divided, so zeros need no special case, at any order of derivative.
Tensor product_of_others(const Tensor& x, const Tensor& scale, int64_t dim) {
  const int64_t size = x.size(dim);
  if (size <= 1) return scale.expand_as(x);
  if (size % 2 == 1) {
    return product_of_others(cat({x, ones_like(x.narrow(dim, 0, 1))}, dim), scale, dim).narrow(dim, 0, size);
  }
  const std::vector<Tensor> halves = x.chunk(2, dim);
  const Tensor outside = product_of_others(halves[0] * halves[1], scale, dim);
  return cat({outside * halves[1], outside * halves[0]}, dim);
}

// `dims` holds at most one.
Tensor prod_of(const char* name, const Tensor& x, IntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, IntArrayRef dims) {
    if (dims.empty() || x.dim() == 0) return product_of_others(x.flatten(), grad.flatten(), 0).reshape_as(x);
    return product_of_others(x, restore_dims(grad, x.sizes(), dims), dims[0]);
  };
  Array product = reduce("prod", Reducer::kProd, total_dtype(x, dtype, "prod"), x, dims, keepdim);
  return differentiable(name, std::move(product), {wrt(x, gradient, x, dims)});
}

// On bools, a sum is "or" and a product is "and".
Tensor truth_of(std::string_view op, Reducer reducer, const Tensor& x, OptionalIntArrayRef dims, bool keepdim) {
  const bool reduces_none = dims.has_value() && dims.empty();
  const Tensor truth = wrap(reduces_none ? prim::reduce(reducer, kBool, array_of(x, op), 0)
                                         : reduce(op, reducer, kBool, x, dims, keepdim));
  return x.dtype() == kUInt8 ? truth.to(kUInt8) : truth;
}

}  // namespace

Tensor sum(const Tensor& x, optional<Dtype> dtype) { return sum_of("SumBackward0", x, {}, false, dtype); }

Tensor sum(const Tensor& x, OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) {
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

Tensor prod(const Tensor& x, optional<Dtype> dtype) { return prod_of("ProdBackward0", x, {}, false, dtype); }

Tensor prod(const Tensor& x, int64_t dim, bool keepdim, optional<Dtype> dtype) {
  return prod_of("ProdBackward1", x, dim, keepdim, dtype);
}

Tensor trace(const Tensor& x) {
  if (array_of(x, "trace").dim() != 2) fail("trace: expected a matrix, but got shape {}", x.sizes());
  constexpr auto gradient = [](const Tensor& grad, IntArrayRef sizes) {
    return where(positions_along(sizes, 0) == positions_along(sizes, 1), grad, 0);
  };
  return differentiable("TraceBackward0", array_of(x.detach().diagonal().sum()), {wrt(x, gradient, x.sizes())});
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
