#include "astern/core/cuda.h"

#include <limits>

#include "core/check.h"
#include "core/gpu.h"
#include "core/gpu_pool.h"

namespace astern {

Device gpu::resolve(std::string_view op, Device device) {
  if (device.is_cpu()) return kCPU;
  if (device.is_mps()) fail("{}: the device {} is not available: astern runs on CPUs and NVIDIA GPUs", op, device);
  const DeviceIndex index = device.has_index() ? device.index() : DeviceIndex{0};
  if (const std::string_view why = unavailable_reason(index); !why.empty()) {
    fail("{}: the device {} is not available: {}", op, device, why);
  }
  if (index >= count()) fail("{}: there is no device {}; the last is cuda:{}", op, device, count() - 1);
  return {kCUDA, index};
}

namespace cuda {

DeviceIndex device_count() { return gpu::count(); }
bool is_available() { return gpu::unavailable_reason(0).empty(); }
bool cudnn_is_available() { return is_available() && gpu::has_cudnn(); }

void synchronize(int64_t device_index) {
  if (device_index < -1 || device_index > std::numeric_limits<DeviceIndex>::max()) {
    fail("cuda::synchronize: {} is no device's index", device_index);
  }
  gpu::synchronize(gpu::resolve("cuda::synchronize", {kCUDA, static_cast<DeviceIndex>(device_index)}));
}

void empty_cache() { memory::empty_gpu_caches(); }

}  // namespace cuda
}  // namespace astern
