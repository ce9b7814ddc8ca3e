#include "core/gpu.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/cuda/config.h"
#include "core/cuda/driver.h"

namespace astern::gpu {
namespace {

using namespace cuda;

struct Census {
  DeviceIndex count = 0;
  std::string absence = {};
};

Census take_census() {
  try {
    int count = 0;
    ASTERN_CALL(driver(), cuDeviceGetCount, &count);
    if (count == 0) return {0, "the NVIDIA driver finds no GPU"};
    nvrtc_library();
    return {static_cast<DeviceIndex>(std::min<int>(count, std::numeric_limits<DeviceIndex>::max()))};
  } catch (const Error& error) {
    return {0, error.what()};
  }
}

const Census& census() {
  static const Census& instance = *new Census(take_census());
  return instance;
}

int attribute_of(const void* data, CUpointer_attribute attribute) {
  int value = 0;
  void* results[] = {&value};
  ASTERN_CALL(driver(), cuPointerGetAttributes, 1, &attribute, results, address_of(data));
  return value;
}

bool is_pageable(const void* data) { return attribute_of(data, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == 0; }

}  // namespace

DeviceIndex count() { return census().count; }
std::string_view absence() { return census().absence; }

bool has_cudnn() {
#ifdef ASTERN_HAS_CUDNN
  try {
    cudnn_library();
    return true;
  } catch (const Error&) {
    return false;
  }
#else
  return false;
#endif
}

void* allocate(Device device, int64_t bytes) {
  const OnGpu on(gpu_of(device));
  CUdeviceptr address = 0;
  const CUresult status = driver().cuMemAlloc(&address, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  driver().check(status, "cuMemAlloc");
  return reinterpret_cast<void*>(address);
}

void release(Device device, void* data) {
  const OnGpu on(gpu_of(device));
  ASTERN_CALL(driver(), cuStreamSynchronize, kStream);
  ASTERN_CALL(driver(), cuMemFree, address_of(data));
}

void copy(Device to_device, void* to, Device from_device, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (to_device.is_cpu() && from_device.is_cpu()) {
    std::memcpy(to, from, bytes);
    return;
  }
  const OnGpu on(gpu_of(to_device.is_cuda() ? to_device : from_device));
  if (to_device.is_cpu()) {
    ASTERN_CALL(driver(), cuMemcpyDtoH, to, address_of(from), bytes);
  } else if (from_device.is_cpu()) {
    // The driver stages pageable memory before it returns. It reads memory that the user has pinned only later.
    ASTERN_CALL(driver(), cuMemcpyHtoDAsync, address_of(to), from, bytes, kStream);
    if (!is_pageable(from)) ASTERN_CALL(driver(), cuStreamSynchronize, kStream);
  } else if (from_device == to_device) {
    ASTERN_CALL(driver(), cuMemcpyDtoDAsync, address_of(to), address_of(from), bytes, kStream);
  } else {
    // This one is ordered with the work of both contexts.
    ASTERN_CALL(driver(), cuMemcpyPeer, address_of(to), gpu_of(to_device).context, address_of(from),
                gpu_of(from_device).context, bytes);
  }
}

Device owner_of(const void* data, Device device) {
  const OnGpu on(gpu_of(device));
  if (attribute_of(data, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != CU_MEMORYTYPE_DEVICE) return kCPU;
  return {kCUDA, static_cast<DeviceIndex>(attribute_of(data, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL))};
}

void synchronize(Device device) {
  const OnGpu on(gpu_of(device));
  ASTERN_CALL(driver(), cuStreamSynchronize, kStream);
}

}  // namespace astern::gpu
