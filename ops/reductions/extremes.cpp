// The largest and smallest elements, and where they are.
#include <utility>

#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "engine/differentiable.h"
#include "ops/common/fused_formula.h"
#include "ops/common/shapes.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

Tensor extreme_of_all(const char* name, std::string_view op, Reducer reducer, const Tensor& x) {
  Array best = reduce(op, reducer, array_of(x, op).dtype(), x, {}, false);
  return differentiable(name, std::move(best), shared_by_ties(x));
}

// Here a NaN makes the gradient of its whole row NaN, as in LibTorch.
Tensor gradient_along(const Tensor& grad, const Tensor& x, const Tensor& best, IntArrayRef dims) {
  return fused(
      [](const Tensor& grad, const Tensor& x, const Tensor& best, IntArrayRef dims) {
        const Tensor chosen = x == restore_dims(best, x.sizes(), dims);
        return restore_dims(grad, x.sizes(), dims) / chosen.sum(dims, true) * chosen;
      },
      grad, x, best, dims);
}

Tensor extreme_along(const char* name, std::string_view op, Reducer reducer, const Tensor& x, IntArrayRef dims,
                     bool keepdim) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& best, IntArrayRef dims) {
    return gradient_along(grad, x, best, dims);
  };
  Array best = reduce(op, reducer, array_of(x, op).dtype(), x, dims, keepdim);
  return differentiable(name, std::move(best), {wrt<"dims">(x, gradient, x, save_result, dims)});
}

// The first index of each extreme. `dims` holds one dimension, or none for a flat index.
Tensor first_extreme(const Tensor& x, Reducer reducer, IntArrayRef dims, bool keepdim) {
  const IntArrayRef sizes = x.sizes();
  const Tensor best = reducer == Reducer::kMax ? x.amax(dims, true) : x.amin(dims, true);
  const Tensor positions = dims.empty() ? wrap(prim::positions(sizes, Layout::contiguous(sizes).strides, x.device()))
                                        : positions_along(sizes, wrap_dim(dims[0], sizes, "max"), x.device());
  return where(holds_extreme(x, best), positions, INT64_MAX).amin(dims, keepdim);
}

std::tuple<Tensor, Tensor> extreme_with_index(const char* name, std::string_view op, Reducer reducer, const Tensor& x,
                                              int64_t dim, bool keepdim) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& indices, IntArrayRef sizes, int64_t dim) {
    const Tensor chosen = positions_along(sizes, dim, indices.device()) == restore_dims(indices, sizes, dim);
    return where(chosen, restore_dims(grad, sizes, dim), 0);
  };
  // The values are read at the indices, since zeros that tie may differ in sign.
  constexpr auto value = [](const Tensor& x, Reducer reducer, int64_t dim, bool keepdim) -> std::vector<Tensor> {
    const Tensor indices = first_extreme(x, reducer, dim, keepdim);
    return {x.gather(dim, keepdim || x.dim() == 0 ? indices : indices.unsqueeze(dim)).view_as(indices), indices};
  };
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  check_has_choice(array_of(x, op).sizes(), dim, op);
  const std::vector<Tensor> found = fused(value, x.detach(), reducer, dim, keepdim);
  const Tensor& indices = found[1];
  return {differentiable(
              name, array_of(found[0]),
              {wrt<"sizes", "dim">(x, fused_formula(gradient), indices, x.sizes(), wrap_dim(dim, x.sizes(), op))}),
          indices};
}

Tensor index_of_extreme(std::string_view op, Reducer reducer, const Tensor& x, optional<int64_t> dim, bool keepdim) {
  if (array_of(x, op).dtype() == kBool) fail("{}: does not take bools. Convert them with to(kUInt8)", op);
  const IntArrayRef dims = dim ? IntArrayRef(*dim) : IntArrayRef();
  check_has_choice(x.sizes(), dims, op);
  return fused([](const auto&... arguments) { return first_extreme(arguments...); }, x.detach(), reducer, dims,
               keepdim);
}

}  // namespace

Tensor max(const Tensor& x) { return extreme_of_all("MaxBackward1", "max", Reducer::kMax, x); }
Tensor min(const Tensor& x) { return extreme_of_all("MinBackward1", "min", Reducer::kMin, x); }

Tensor amax(const Tensor& x, IntArrayRef dims, bool keepdim) {
  return extreme_along("AmaxBackward0", "amax", Reducer::kMax, x, dims, keepdim);
}

Tensor amin(const Tensor& x, IntArrayRef dims, bool keepdim) {
  return extreme_along("AminBackward0", "amin", Reducer::kMin, x, dims, keepdim);
}

std::tuple<Tensor, Tensor> max(const Tensor& x, int64_t dim, bool keepdim) {
  return extreme_with_index("MaxBackward0", "max", Reducer::kMax, x, dim, keepdim);
}

std::tuple<Tensor, Tensor> min(const Tensor& x, int64_t dim, bool keepdim) {
  return extreme_with_index("MinBackward0", "min", Reducer::kMin, x, dim, keepdim);
}

Tensor argmax(const Tensor& x, optional<int64_t> dim, bool keepdim) {
  return index_of_extreme("argmax", Reducer::kMax, x, dim, keepdim);
}

Tensor argmin(const Tensor& x, optional<int64_t> dim, bool keepdim) {
  return index_of_extreme("argmin", Reducer::kMin, x, dim, keepdim);
}

std::tuple<Tensor, Tensor> aminmax(const Tensor& x, optional<int64_t> dim, bool keepdim) {
  constexpr auto gradient = [](TensorList grads, const Tensor& x, IntArrayRef dims) {
    const Tensor low = grads[0].defined() ? gradient_along(grads[0], x, x.detach().amin(dims), dims) : Tensor();
    const Tensor high = grads[1].defined() ? gradient_along(grads[1], x, x.detach().amax(dims), dims) : Tensor();
    return !low.defined() ? high : !high.defined() ? low : low + high;
  };
  const IntArrayRef dims = dim ? IntArrayRef(*dim) : IntArrayRef();
  const auto extreme = [&](Reducer reducer) {
    return reduce("aminmax", reducer, array_of(x, "aminmax").dtype(), x, dims, keepdim);
  };
  const std::vector<Tensor> both =
      differentiable("AminmaxBackward0", std::vector{extreme(Reducer::kMin), extreme(Reducer::kMax)},
                     wrt<"dims">(x, gradient, x, dims));
  return {both[0], both[1]};
}

Tensor max(const Tensor& x, const Tensor& other) { return maximum(x, other); }
Tensor min(const Tensor& x, const Tensor& other) { return minimum(x, other); }

}  // namespace astern
