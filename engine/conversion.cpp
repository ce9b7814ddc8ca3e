// Copies, conversions and fills. They are here, and not in ops/, because the engine calls them itself.
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/autocast.h"
#include "engine/complex.h"
#include "engine/creation.h"
#include "engine/differentiable.h"
#include "engine/in_place.h"
#include "engine/restride.h"
#include "engine/tensor_impl.h"

namespace astern {

using namespace engine;

namespace {

constexpr const char* kCopyNode = "torch::autograd::CopyBackwards";

// Makes `target` hold `source`. `record` gives a history to the value that `target` will have.
Tensor& overwrite(std::string_view op, const Tensor& target, const Tensor& source,
                  FunctionRef<Tensor(const Tensor& old, Array value)> record) {
  const Array& from = array_of(source, op);
  const Array& to = array_of(target, op);
  if (!broadcasts_to(from.sizes(), to.sizes())) {
    fail("{}: the source's shape {} does not broadcast to the target's, {}", op, from.sizes(), to.sizes());
  }
  return update_directly(op, target, {&source}, OldValue::kDiscarded, record, [&](const Array& into) {
    const Array reached = within_reach(from, into.device());
    prim::map_into(into, Op::kCopy, into.dtype(), {&reached});
  });
}

Tensor& write_tensor(const char* node, std::string_view op, const Tensor& target, const Tensor& source) {
  return overwrite(op, target, source, [&](const Tensor& old, Array value) {
    return differentiable(node, std::move(value), {zero_wrt(old), identity_wrt(source)});
  });
}

Tensor& write_number(const char* node, std::string_view op, const Tensor& target, const Scalar& value) {
  // An expanded tensor can be filled, since the elements that share a place get the same value.
  const Array& array = array_of(target, op);
  for (int64_t d = 0; d < array.dim(); ++d) {
    if (array.sizes()[d] > 1 && array.strides()[d] == 0) {
      Layout first{array.sizes(), array.strides()};
      first.sizes[d] = 1;
      write_number(node, op, restride(target, std::move(first)), value);
      return const_cast<Tensor&>(target);
    }
  }
  return overwrite(op, target, number_as(op, value, array.dtype()), [&](const Tensor& old, Array filled) {
    return differentiable(node, std::move(filled), zero_wrt(old));
  });
}

// `copy` holds the elements of `source`. An op on an inference tensor alone has no history, but its copy is a normal
// tensor that gradients pass through. So, as in LibTorch, that counts as a write to a new tensor.
Tensor copy_of(const char* node, Array copy, const Tensor& source) {
  if (!records({&source}) || !source.is_inference()) return differentiable(node, std::move(copy), identity_wrt(source));
  const Tensor target = wrap(copy);
  return differentiable(kCopyNode, std::move(copy), {zero_wrt(target), identity_wrt(source)});
}

Tensor converted(const Tensor& x, Dtype dtype, Device device, bool copy, std::optional<MemoryFormat> memory_format) {
  if (x.is_complex() || isComplexType(dtype)) {
    if (!isComplexType(dtype)) fail("to: {} would lose the imaginary part. Take real() or abs() first", dtype);
    if (memory_format == MemoryFormat::ChannelsLast) fail_as_complex("channels-last");
    const Tensor parts =
        converted(parts_as(x, toRealValueType(dtype)), toRealValueType(dtype), device, copy, memory_format);
    return parts.is_same(parts_of(x)) ? x : as_complex(parts);
  }
  const Array& source = array_of(x, "to");
  const MemoryFormat format = memory_format.value_or(MemoryFormat::Preserve);
  if (source.dtype() == dtype && source.device() == device && !copy &&
      (format == MemoryFormat::Preserve || x.is_contiguous(format))) {
    return is_number(x) ? wrap(source) : x;  // A number that is given a dtype stops being one.
  }
  Array result = copy_as(source, dtype, layout_like("to", source, format), device);
  if (is_number(x)) return wrap(std::move(result));
  return engine::as_conversion_of(x, std::move(result));
}

}  // namespace

Tensor engine::as_conversion_of(const Tensor& x, Array values) {
  return copy_of("ToCopyBackward0", std::move(values), x);
}

Tensor clone(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  if (self.is_complex()) return as_complex(parts_of(self).clone(MemoryFormat::Contiguous));
  const Array& source = array_of(self, "clone");
  return copy_of("CloneBackward0", copy_as(source, source.dtype(), layout_like("clone", source, memory_format)), self);
}

Tensor _cast_Float(const Tensor& self, bool /*non_blocking*/) { return self.to(kFloat); }
Tensor _cast_Double(const Tensor& self, bool /*non_blocking*/) { return self.to(kDouble); }
Tensor _cast_Int(const Tensor& self, bool /*non_blocking*/) { return self.to(kInt); }
Tensor _cast_Long(const Tensor& self, bool /*non_blocking*/) { return self.to(kLong); }

Tensor& fill_(const Tensor& self, const Scalar& value) {
  if (self.is_complex())
    return fill_(part_of(parts_of(zero_(self)), /*is_imaginary=*/false), value), const_cast<Tensor&>(self);
  return write_number("FillBackward2", "fill_", self, value);
}

Tensor& fill_(const Tensor& self, const Tensor& value) {
  if (outline_of(value, "fill_").dim() > 0) {
    fail("fill_: the value must be 0-dim, but has shape {}; use copy_ to broadcast it", value.sizes());
  }
  return self.is_complex() ? self.copy_(value) : write_tensor("FillBackward3", "fill_", self, value);
}

Tensor& zero_(const Tensor& self) {
  if (self.is_complex()) return zero_(parts_of(self)), const_cast<Tensor&>(self);
  return write_number("ZeroBackward0", "zero_", self, 0);
}

Tensor ConversionMethods::to(Dtype dtype, bool /*non_blocking*/, bool copy,
                             std::optional<MemoryFormat> memory_format) const {
  return converted(self(this), dtype, outline_of(self(this), "to").device(), copy, memory_format);
}

Tensor ConversionMethods::to(TensorOptions options, bool /*non_blocking*/, bool copy,
                             std::optional<MemoryFormat> memory_format) const {
  if (options.requires_grad()) fail("to: cannot set requires_grad; call requires_grad_() on the result");
  const Array& source = outline_of(self(this), "to");
  return converted(self(this), options.dtype_opt().value_or(source.dtype()),
                   device_from("to", options, source.device()), copy, memory_format);
}

Tensor ConversionMethods::to(Device device, Dtype dtype, bool non_blocking, bool copy,
                             std::optional<MemoryFormat> memory_format) const {
  return to(TensorOptions(dtype).device(device), non_blocking, copy, memory_format);
}

Tensor ConversionMethods::to(const Tensor& other, bool non_blocking, bool copy,
                             std::optional<MemoryFormat> memory_format) const {
  return to(other.options(), non_blocking, copy, memory_format);
}

Tensor ConversionMethods::toType(Dtype dtype) const { return to(dtype); }
Tensor ConversionMethods::type_as(const Tensor& other) const { return to(other); }
Tensor ConversionMethods::cpu() const { return to(kCPU); }
Tensor ConversionMethods::cuda() const { return self(this).is_cuda() ? self(this) : to(kCUDA); }

Tensor ConversionMethods::pin_memory() const {
  if (!self(this).is_cpu()) fail("pin_memory: the tensor must be on the CPU, but is on {}", self(this).device());
  return clone();
}

Tensor ConversionMethods::contiguous(MemoryFormat memory_format) const {
  const Tensor& x = self(this);
  if (x.is_contiguous(memory_format)) return x;
  if (memory_format == MemoryFormat::Preserve) fail("contiguous: needs a memory format other than Preserve");
  return clone(memory_format);
}

Tensor& ConversionMethods::copy_(const Tensor& source, bool /*non_blocking*/) const {
  if (const Tensor& target = self(this); target.is_complex()) {
    parts_of(target).copy_(parts_as(source, parts_of(target).dtype()));
    return const_cast<Tensor&>(target);
  }
  return write_tensor(kCopyNode, "copy_", self(this), source);
}

Tensor ConversionMethods::clone(std::optional<MemoryFormat> memory_format) const {
  return astern::clone(self(this), memory_format);
}

Tensor& ConversionMethods::fill_(const Scalar& value) const { return astern::fill_(self(this), value); }
Tensor& ConversionMethods::fill_(const Tensor& value) const { return astern::fill_(self(this), value); }
Tensor& ConversionMethods::zero_() const { return astern::zero_(self(this)); }

}  // namespace astern
