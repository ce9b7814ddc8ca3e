#include "engine/complex.h"

#include "dispatch/prim.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "engine/restride.h"
#include "engine/tensor_impl.h"

namespace astern::engine {
namespace {

Layout without_last(Layout layout) {
  layout.sizes.pop_back();
  layout.strides.pop_back();
  return layout;
}

Array outline_for(const Array& parts) {
  Layout layout = without_last({parts.sizes(), parts.strides()});
  for (int64_t& stride : layout.strides) stride = (stride + 1) / 2;
  return Array::outline(parts.dtype() == kFloat32 ? kComplexFloat : kComplexDouble, std::move(layout), parts.device());
}

}  // namespace

Tensor as_complex(Tensor parts) {
  auto impl = make_small<TensorImpl>(outline_for(array_of(parts)), nullptr);
  impl->parts = std::move(parts);
  return Tensor(std::move(impl));
}

const Tensor& parts_of(const Tensor& tensor) { return tensor.is_complex() ? tensor.impl()->parts : tensor; }

Tensor part_of(const Tensor& parts, bool is_imaginary) {
  return restride(parts, without_last({parts.sizes(), parts.strides(), is_imaginary ? parts.strides().back() : 0}));
}

Tensor parts_as(const Tensor& tensor, Dtype dtype) {
  if (tensor.is_complex()) return parts_of(tensor).to(dtype);
  constexpr auto gradient = [](const Tensor& grad) { return part_of(grad, /*is_imaginary=*/false); };
  Dims sizes = tensor.sizes();
  sizes.push_back(2);
  const Array parts = array_of(constant_tensor(0, dtype, new_layout("complex", sizes), tensor.device()));
  prim::map_into(parts.view(without_last(parts.layout())), Op::kCopy, dtype, {&array_of(tensor)});
  return differentiable("ToCopyBackward0", parts, wrt(tensor, gradient));
}

void refresh(const Tensor& wrapper) { wrapper.impl()->array = outline_for(array_of(parts_of(wrapper))); }

}  // namespace astern::engine
