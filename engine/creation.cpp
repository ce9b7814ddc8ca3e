#include "engine/creation.h"

#include "core/check.h"
#include "core/gpu.h"
#include "core/visit_dtype.h"
#include "dispatch/prim.h"

namespace astern::engine {
namespace {

bool can_reach(const Array& array, Device device) {
  return array.device() == device || (array.device().is_cpu() && array.dim() == 0);
}

}  // namespace

Device device_from(std::string_view op, const TensorOptions& options, Device fallback) {
  return options.has_device() ? gpu::resolve(op, options.device()) : fallback;
}

Dtype dtype_from(std::string_view op, const TensorOptions& options, Dtype fallback) {
  const Dtype dtype = options.dtype_opt().value_or(fallback);
  if (isComplexType(dtype)) fail("{}: does not make complex tensors. Make the parts, and join them with complex()", op);
  if (options.requires_grad() && !isFloatingType(dtype)) {
    fail("{}: only a floating-point tensor can require gradients, but the dtype is {}", op, dtype);
  }
  return dtype;
}

Layout new_layout(std::string_view op, IntArrayRef sizes, MemoryFormat format) {
  checked_numel(sizes, op);
  if (format == MemoryFormat::Contiguous) return Layout::contiguous(sizes);
  if (format == MemoryFormat::Preserve) fail("{}: there is no memory format to preserve; name one", op);
  if (sizes.size() != 4) fail("{}: channels-last needs 4 dimensions, but the shape is {}", op, sizes);
  const Dims nhwc = Layout::contiguous({sizes[0], sizes[2], sizes[3], sizes[1]}).strides;
  return {sizes, {nhwc[0], nhwc[3], nhwc[1], nhwc[2]}};
}

Layout layout_like(std::string_view op, const Array& model, std::optional<MemoryFormat> format) {
  const MemoryFormat wanted = format.value_or(MemoryFormat::Preserve);
  return wanted == MemoryFormat::Preserve ? model.layout().densified() : new_layout(op, model.sizes(), wanted);
}

Array copy_as(const Array& source, Dtype dtype, Layout layout) {
  return copy_as(source, dtype, std::move(layout), source.device());
}

Array copy_as(const Array& source, Dtype dtype, Layout layout, Device device) {
  if (!can_reach(source, device)) {
    const Array moved = prim::moved(source, device);
    return moved.dtype() == dtype && moved.sizes() == layout.sizes ? laid_out(moved, std::move(layout))
                                                                   : copy_as(moved, dtype, std::move(layout));
  }
  Array result = prim::empty(dtype, std::move(layout), device);
  prim::map_into(result, Op::kCopy, dtype, {&source});
  return result;
}

Array within_reach(const Array& array, Device device) {
  return can_reach(array, device) ? array : prim::moved(array, device);
}

Array laid_out(const Array& value, Layout layout) {
  ASTERN_ASSERT(value.sizes() == layout.sizes);
  for (int64_t d = 0; d < value.dim(); ++d) {
    if (value.sizes()[d] > 1 && value.strides()[d] != layout.strides[d]) {
      return copy_as(value, value.dtype(), std::move(layout));
    }
  }
  return value.view(std::move(layout));
}

Tensor constant_tensor(const Scalar& value, Dtype dtype, Layout layout, Device device) {
  return wrap(copy_as(Array::number(value), dtype, std::move(layout), device));
}

void check_range(std::string_view op, const Scalar& value, Dtype dtype) {
  try {
    visit_dtype(dtype, [&](auto zero) { value.to<decltype(zero)>(); });
  } catch (const Error& error) {
    fail("{}: {}", op, error.what());
  }
}

Tensor number_as(std::string_view op, const Scalar& value, Dtype dtype) {
  check_range(op, value, dtype);
  return number(value);
}

Tensor new_leaf(Array array, const TensorOptions& options) {
  Tensor leaf = wrap(std::move(array));
  if (options.requires_grad()) leaf.requires_grad_();
  return leaf;
}

}  // namespace astern::engine
