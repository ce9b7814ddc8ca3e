// Factories of tensors that hold one repeated value, uninitialised memory, or the caller's own data.
#include <algorithm>
#include <memory>

#include "core/check.h"
#include "core/gpu.h"
#include "core/visit_dtype.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "ops/common/prelude.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

// The dtype that a value of this `Scalar::type()` has by default.
Dtype default_for(Dtype kind) { return kind == kFloat64 ? get_default_dtype() : kind; }

Tensor filled(std::string_view op, Layout layout, const Scalar& value, const TensorOptions& options, Dtype fallback) {
  if (isComplexType(options.dtype())) {
    const Tensor real =
        filled(op, std::move(layout), value, on_complex::options(options).requires_grad(false), fallback);
    return as_complex(new_leaf(array_of(parts_as(real, real.dtype())), options));
  }
  const Dtype dtype = dtype_from(op, options, fallback);
  check_range(op, value, dtype);
  return new_leaf(copy_as(Array::number(value), dtype, std::move(layout), device_from(op, options)), options);
}

// Fills in the dtype and the device from `model`, where `options` does not set them.
TensorOptions defaulted(const TensorOptions& options, const Array& model) {
  return options.dtype(options.dtype_opt().value_or(model.dtype()))
      .device(options.has_device() ? options.device() : model.device());
}
TensorOptions defaulted(const TensorOptions& options, const Tensor& model) {
  return defaulted(options, outline_of(model, "new tensor"));
}

Tensor uninitialised(std::string_view op, Layout layout, const TensorOptions& options) {
  if (isComplexType(options.dtype()))
    return as_complex(
        uninitialised(op, new_layout(op, on_complex::followed_by(layout.sizes, 2)), on_complex::options(options)));
  return new_leaf(prim::empty(dtype_from(op, options), std::move(layout), device_from(op, options)), options);
}

Tensor filled_like(std::string_view op, const Tensor& model, const Scalar& value, const TensorOptions& options,
                   std::optional<MemoryFormat> format) {
  const Array& array = outline_of(model, op);
  return filled(op, layout_like(op, array, format), value, defaulted(options, array), array.dtype());
}

Layout strided_layout(std::string_view op, IntArrayRef sizes, IntArrayRef strides) {
  checked_numel(sizes, op);
  if (sizes.size() != strides.size()) fail("{}: the shape {} and the strides {} differ in length", op, sizes, strides);
  double span = 0;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (strides[d] < 0) fail("{}: strides must not be negative, but are {}", op, strides);
    span += static_cast<double>(std::max<int64_t>(sizes[d] - 1, 1)) * static_cast<double>(strides[d]);
  }
  if (span >= kMostElements) fail("{}: the shape {} with strides {} is too large", op, sizes, strides);
  return {sizes, strides};
}

Tensor borrow(void* data, Layout layout, Deleter deleter, const TensorOptions& options) {
  dispatch::forbid_repeating("calls from_blob; make that tensor outside");
  const Dtype dtype = dtype_from("from_blob", options);
  const size_t element_size = elementSize(dtype);
  Device device = device_from("from_blob", options);
  if (layout.numel() > 0) {
    if (data == nullptr) fail("from_blob: the pointer is null, but the shape is {}", layout.sizes);
    if (reinterpret_cast<uintptr_t>(data) % element_size != 0) {
      fail("from_blob: the pointer is not aligned for {}; copy the bytes to memory that is", dtype);
    }
    if (device.is_cuda()) device = gpu::owner_of(data, device);
    const Device asked = options.device();
    if (device.type() != asked.type() || (asked.is_cuda() && asked.has_index() && device != asked)) {
      fail("from_blob: the memory is on {}, not on {}. Make the tensor there, and move it with to()", device, asked);
    }
  }
  auto storage = std::make_shared<Storage>(data, layout.span() * element_size, device, std::move(deleter));
  return new_leaf({std::move(storage), dtype, std::move(layout)}, options);
}

}  // namespace

Tensor empty(IntArrayRef size, TensorOptions options, std::optional<MemoryFormat> format) {
  return uninitialised("empty", new_layout("empty", size, format.value_or(MemoryFormat::Contiguous)), options);
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options) {
  return uninitialised("empty_strided", strided_layout("empty_strided", size, stride), options);
}

Tensor zeros(IntArrayRef size, TensorOptions options) {
  return filled("zeros", new_layout("zeros", size), 0, options, get_default_dtype());
}

Tensor ones(IntArrayRef size, TensorOptions options) {
  return filled("ones", new_layout("ones", size), 1, options, get_default_dtype());
}

Tensor full(IntArrayRef size, const Scalar& fill_value, TensorOptions options) {
  return filled("full", new_layout("full", size), fill_value, options, default_for(fill_value.type()));
}

Tensor scalar_tensor(const Scalar& value, TensorOptions options) {
  return filled("scalar_tensor", Layout(), value, options, get_default_dtype());
}

Tensor empty_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> format) {
  constexpr std::string_view op = "empty_like";
  const Array& model = outline_of(self, op);
  return uninitialised(op, layout_like(op, model, format), defaulted(options, model));
}

Tensor zeros_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> format) {
  return filled_like("zeros_like", self, 0, options, format);
}

Tensor ones_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> format) {
  return filled_like("ones_like", self, 1, options, format);
}

Tensor full_like(const Tensor& self, const Scalar& fill_value, TensorOptions options,
                 std::optional<MemoryFormat> format) {
  return filled_like("full_like", self, fill_value, options, format);
}

TensorData::TensorData(std::initializer_list<TensorData> rows) : TensorData() {
  if (rows.size() == 0) return;
  const TensorData& first = *rows.begin();
  kind_ = first.kind_;
  for (const TensorData& row : rows) {
    if (row.sizes_ != first.sizes_) {
      fail("tensor: rows must have one shape, but found {} and {}", IntArrayRef(first.sizes_), IntArrayRef(row.sizes_));
    }
    kind_ = promote_types(kind_, row.kind_);
    values_.insert(values_.end(), row.values_.begin(), row.values_.end());
  }
  sizes_[0] = std::ssize(rows);
  sizes_.insert(sizes_.end(), first.sizes_.begin(), first.sizes_.end());
}

Tensor tensor(const TensorData& data, TensorOptions options) {
  const Dtype dtype = dtype_from("tensor", options, default_for(data.kind_));
  return visit_dtype(dtype, [&]<class T>(T /*zero*/) {
    SmallVector<T, 16> elements;
    for (const Scalar& value : data.values_) elements.push_back(value.to<opmath_type<T>>());
    return new_leaf(prim::from_host(elements.data(), dtype, data.sizes_, device_from("tensor", options)), options);
  });
}

Tensor from_blob(void* data, IntArrayRef sizes, TensorOptions options) {
  return from_blob(data, sizes, Deleter(), options);
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
  return from_blob(data, sizes, strides, Deleter(), options);
}

Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter, TensorOptions options) {
  return borrow(data, new_layout("from_blob", sizes), std::move(deleter), options);
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter, TensorOptions options) {
  return borrow(data, strided_layout("from_blob", sizes, strides), std::move(deleter), options);
}

Tensor FactoryMethods::new_empty(IntArrayRef size, TensorOptions options) const {
  return empty(size, defaulted(options, self(this)));
}

Tensor FactoryMethods::new_empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options) const {
  return empty_strided(size, stride, defaulted(options, self(this)));
}

Tensor FactoryMethods::new_zeros(IntArrayRef size, TensorOptions options) const {
  return zeros(size, defaulted(options, self(this)));
}

Tensor FactoryMethods::new_ones(IntArrayRef size, TensorOptions options) const {
  return ones(size, defaulted(options, self(this)));
}

Tensor FactoryMethods::new_full(IntArrayRef size, const Scalar& fill_value, TensorOptions options) const {
  return full(size, fill_value, defaulted(options, self(this)));
}

}  // namespace astern
