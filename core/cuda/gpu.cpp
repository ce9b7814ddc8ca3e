#include "core/gpu.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "core/check.h"
#include "core/cuda/config.h"
#include "core/cuda/driver.h"
#include "core/cuda/staging.h"
#include "core/cuda/target.h"

namespace astern::gpu {
namespace {

using namespace cuda;

constexpr DeviceIndex kMostGpus = std::numeric_limits<DeviceIndex>::max();

struct GpuInventory {
  DeviceIndex count = 0;
  // For each GPU that the driver has, why it cannot be used, or an empty string if it can. If no GPU is found at all,
  // the only entry says why.
  std::vector<std::string> unavailable_reasons;
};

// Returns why the GPU cannot be used, or an empty string if it can.
std::string check_gpu(DeviceIndex index) {
  try {
    target_for(architecture_of(index));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

GpuInventory find_gpus() {
  int count = 0;
  try {
    ASTERN_CALL(driver(), cuDeviceGetCount, &count);
  } catch (const Error& error) {
    return {0, {error.what()}};
  }
  if (count == 0) return {0, {"the NVIDIA driver finds no GPU"}};
  GpuInventory inventory;
  for (DeviceIndex index = 0; index < std::min<int>(count, kMostGpus); ++index) {
    if (inventory.unavailable_reasons.emplace_back(check_gpu(index)).empty())
      inventory.count = static_cast<DeviceIndex>(index + 1);
  }
  return inventory;
}

const GpuInventory& inventory() {
  static const GpuInventory& instance = *new GpuInventory(find_gpus());
  return instance;
}

int attribute_of(const void* data, CUpointer_attribute attribute) {
  int value = 0;
  void* results[] = {&value};
  ASTERN_CALL(driver(), cuPointerGetAttributes, 1, &attribute, results, address_of(data));
  return value;
}

// The context of `device` must be current.
void upload(Device device, void* to, const void* from, int64_t bytes) {
  static auto& stagings = *new std::array<Staging, kMostGpus>;
  if (bytes <= Staging::kBufferBytes) return stagings[device.index()].upload(to, from, bytes);
  ASTERN_CALL(driver(), cuMemcpyHtoDAsync, address_of(to), from, bytes, kStream);
  ASTERN_CALL(driver(), cuStreamSynchronize, kStream);
}

}  // namespace

DeviceIndex count() { return is_driver_inherited() ? DeviceIndex{0} : inventory().count; }

std::string_view unavailable_reason(DeviceIndex index) {
  if (is_driver_inherited()) return kInheritedDriver;
  const auto& [count, unavailable_reasons] = inventory();
  if (index < std::ssize(unavailable_reasons)) return unavailable_reasons[index];
  return count == 0 ? unavailable_reasons[0] : std::string_view();
}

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
  if (is_driver_gone()) return;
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
    upload(to_device, to, from, bytes);
  } else if (from_device == to_device) {
    ASTERN_CALL(driver(), cuMemcpyDtoDAsync, address_of(to), address_of(from), bytes, kStream);
  } else {
    // `cuMemcpyPeer` is ordered with the work of both contexts.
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
