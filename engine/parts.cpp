#include "engine/parts.h"

#include "dispatch/prim.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "engine/restride.h"

namespace astern::engine {
namespace {

// The part's layout if its offset is a constant, counted from `start`.
Layout fixed_layout(const Part& part, int64_t start) {
  return {part.layout.sizes, part.layout.strides, start + part.layout.offset + part.offset.value * part.stride};
}

// The two arguments of a gather or a scatter, for a part whose offset is an input.

Layout origin_in(const Array& whole, const Part& part) {
  return {part.layout.sizes, part.layout.strides, whole.layout().offset + part.layout.offset};
}

Array distance_in(const Array& whole, const Part& part) {
  const Array stride = Array::number(part.stride);
  return prim::moved(prim::map(Op::kMul, kInt64, {&array_of(*part.offset.input), &stride}), whole.device());
}

void write(const Array& whole, const Part& part, const Array& values, prim::Scatter mode) {
  if (part.layout.numel() == 0) return;
  if (part.offset.input != nullptr) {
    const Array typed = values.dtype() == whole.dtype() ? values : prim::map(Op::kCopy, whole.dtype(), {&values});
    return prim::scatter_into(whole, origin_in(whole, part), distance_in(whole, part),
                              prim::moved(typed, whole.device()), mode);
  }
  const Array place = whole.view(fixed_layout(part, whole.layout().offset));
  if (mode == prim::Scatter::kAdd) return prim::map_into(place, Op::kAdd, place.dtype(), {&place, &values});
  prim::map_into(place, Op::kCopy, place.dtype(), {&values});
}

}  // namespace

// A pass that records a graph is never traced, so its offsets are constants.

Tensor read_part(const Tensor& whole, const Part& part) {
  if (records(&whole)) return restride(whole, fixed_layout(part, 0));
  const Array& array = array_of(whole);
  if (part.offset.input == nullptr) {
    const Array place = array.view(fixed_layout(part, array.layout().offset));
    return wrap(prim::map(Op::kCopy, place.dtype(), {&place}));
  }
  return wrap(prim::gather(array, origin_in(array, part), distance_in(array, part)));
}

void assign_part(const Tensor& whole, const Part& part, const Tensor& values) {
  if (records({&whole, &values})) {
    restride(whole, fixed_layout(part, 0)).copy_(values);
  } else {
    write(array_of(whole), part, array_of(values), prim::Scatter::kAssign);
  }
}

Tensor add_to_part(Tensor sum, const Layout& blank, const Tensor& grad, FunctionRef<Part(const Layout&)> part_in) {
  if (sum.defined()) {
    write(array_of(sum), part_in(array_of(sum).layout()), array_of(grad), prim::Scatter::kAdd);
    return sum;
  }
  Tensor whole = constant_tensor(0, grad.dtype(), blank, grad.device());
  assign_part(whole, part_in(blank), grad);
  return whole;
}

}  // namespace astern::engine
