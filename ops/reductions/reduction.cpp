#include "ops/reductions/reduction.h"

#include "core/checked.h"
#include "core/visit_dtype.h"
#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "kernels/reducer.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"

namespace astern::ops {
namespace {

DimSet reduced_dims(IntArrayRef sizes, IntArrayRef dims, std::string_view op) {
  return dims.empty() ? ~DimSet{0} : dim_set(dims, sizes, op);
}

}  // namespace

void check_read(std::string_view op, int64_t count) { check_count(op, count, "elements", kMostRead); }

int64_t reduced_count(IntArrayRef sizes, IntArrayRef dims, std::string_view op) {
  const DimSet reduced = reduced_dims(sizes, dims, op);
  check_read(op, checked_numel(sizes, op));
  int64_t count = 1;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (contains(reduced, d)) count *= sizes[d];
  }
  return count;
}

void check_has_choice(IntArrayRef sizes, IntArrayRef dims, std::string_view op) {
  if (reduced_count(sizes, dims, op) == 0) {
    fail("{}: there are no elements to choose from: a reduced dimension of shape {} is empty", op, sizes);
  }
}

Array reduce(std::string_view op, Reducer reducer, Dtype dtype, const Tensor& x, IntArrayRef dims, bool keepdim) {
  const Array& input = array_of(x, op);
  const DimSet reduced = reduced_dims(input.sizes(), dims, op);
  if (reducer == Reducer::kMax || reducer == Reducer::kMin) check_has_choice(input.sizes(), dims, op);
  check_read(op, input.numel());
  Array result = prim::reduce(reducer, dtype, input, reduced);
  return keepdim ? result : result.view(without_dims(result.layout(), reduced));
}

Tensor restore_dims(const Tensor& reduced, IntArrayRef sizes, IntArrayRef dims) {
  if (reduced.dim() == 0 || reduced.dim() == std::ssize(sizes)) return reduced;
  Dims kept = sizes;
  for (const int64_t dim : dims) kept[wrap_dim(dim, sizes, "reduction")] = 1;
  return reduced.view(kept);
}

Tensor sum_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
  return restore_dims(grad, sizes, dims).expand(sizes);
}

Tensor mean_gradient(const Tensor& grad, IntArrayRef sizes, IntArrayRef dims) {
  return sum_gradient(grad, sizes, dims) / reduced_count(sizes, dims, "mean");
}

Scalar identity_of(Reducer reducer, Dtype dtype) {
  return visit_wide_dtype(wide(dtype), [&]<class T>(T /*zero*/) -> Scalar { return kernels::identity<T>(reducer); });
}

Tensor holds_extreme(const Tensor& x, const Tensor& best) {
  return x.is_floating_point() ? (x == best) | (x != x) : x == best;
}

Partial shared_by_ties(const Tensor& x) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& best) {
    const Tensor chosen = holds_extreme(x, best);
    return where(chosen, grad / chosen.sum(), 0);
  };
  return wrt(x, fused_formula(gradient), x, save_result);
}

std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices) {
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const Tensor values = x.detach().gather(dim, restore_dims(wrap(indices), x.sizes(), dim));
  return values_and_indices(name, x, dim, indices, reshaped(array_of(values), indices.sizes()));
}

std::tuple<Tensor, Tensor> values_and_indices(const char* name, const Tensor& x, int64_t dim, const Array& indices,
                                              const Array& values) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& chosen, IntArrayRef sizes, int64_t dim) {
    return grad.new_zeros(sizes).scatter_add_(dim, restore_dims(chosen, sizes, dim), restore_dims(grad, sizes, dim));
  };
  const Tensor chosen = wrap(indices);
  const Array value = laid_out(values, indices.layout());
  return {differentiable(name, value, wrt<"sizes", "dim">(x, gradient, chosen, x.sizes(), dim)), chosen};
}

}  // namespace astern::ops
