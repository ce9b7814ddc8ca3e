#include "astern/engine/dlpack.h"

#include <dlpack/dlpack.h>

#include <memory>

#include "core/check.h"
#include "core/gpu.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern {
namespace {

constexpr uint8_t kBoolCode = 6;  // DLPack names it kDLBool from version 0.8.

DLDataType dlpack_type_of(Dtype dtype) {
  uint8_t code = isFloatingType(dtype) ? kDLFloat : kDLInt;
  if (dtype == kBool) code = kBoolCode;
  if (dtype == kUInt8) code = kDLUInt;
  if (dtype == kBFloat16) code = kDLBfloat;
  return {.code = code, .bits = static_cast<uint8_t>(8 * elementSize(dtype)), .lanes = 1};
}

Dtype dtype_from(DLDataType type) {
  for (size_t number = 0; number < kNumDtypes; ++number) {
    const auto dtype = static_cast<Dtype>(number);
    if (isComplexType(dtype)) continue;
    const DLDataType known = dlpack_type_of(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == known.lanes) return dtype;
  }
  fail("fromDLPack: astern has no dtype for type code {} with {} bits and {} lanes; convert the tensor first",
       type.code, type.bits, type.lanes);
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return kCPU;
  if (device.device_type != kDLCUDA || device.device_id < 0 || device.device_id > INT8_MAX) {
    fail("fromDLPack: the tensor is on device {} of type {}, which is neither the CPU nor a CUDA GPU", device.device_id,
         static_cast<int>(device.device_type));
  }
  return gpu::resolve("fromDLPack", {kCUDA, static_cast<DeviceIndex>(device.device_id)});
}

Layout layout_from(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > kMostDimensions || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail("fromDLPack: the tensor has no valid shape of {} dimensions", tensor.ndim);
  }
  const IntArrayRef sizes(tensor.shape, static_cast<size_t>(tensor.ndim));
  const int64_t numel = checked_numel(sizes, "fromDLPack");
  Layout layout = Layout::contiguous(sizes);
  if (tensor.strides == nullptr) return layout;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (tensor.strides[d] >= 0) {
      layout.strides[d] = tensor.strides[d];
    } else if (sizes[d] > 1 && numel > 0) {
      fail("fromDLPack: strides must not be negative, but are {}; copy the tensor first",
           IntArrayRef(tensor.strides, sizes.size()));
    }
  }
  return layout;
}

// An exported tensor's context, which owns everything that `managed` points at.
struct ExportContext {
  std::shared_ptr<Storage> storage;
  Layout layout;
  DLManagedTensor managed{};
};

}  // namespace

DLManagedTensor* toDLPack(const Tensor& src) {
  const Array& array = engine::array_of(src, "toDLPack");
  void* data = prim::expose_data(array, "toDLPack");
  auto* context = new ExportContext{array.storage(), array.layout()};
  context->managed = {
      .dl_tensor = {.data = data,
                    .device = array.device().is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, array.device().index()},
                    .ndim = static_cast<int>(array.dim()),
                    .dtype = dlpack_type_of(array.dtype()),
                    .shape = context->layout.sizes.data(),
                    .strides = context->layout.strides.data(),
                    .byte_offset = 0},
      .manager_ctx = context,
      .deleter = [](DLManagedTensor* managed) { delete static_cast<ExportContext*>(managed->manager_ctx); },
  };
  return &context->managed;
}

Tensor fromDLPack(DLManagedTensor* src, std::function<void(void*)> deleter) {
  if (src == nullptr) fail("fromDLPack: the tensor is null");
  const DLTensor& tensor = src->dl_tensor;
  const TensorOptions options = dtype(dtype_from(tensor.dtype)).device(device_from(tensor.device));
  const Layout layout = layout_from(tensor);
  if (!deleter && src->deleter != nullptr) deleter = [src](void* /*data*/) { src->deleter(src); };
  void* data = tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  return from_blob(data, layout.sizes, layout.strides, std::move(deleter), options);
}

}  // namespace astern
