#include "astern/core/cuda.h"

#include <limits>

#include "core/check.h"
#include "core/gpu.h"
#include "core/gpu_pool.h"

namespace astern {

Device gpu::resolve(std::string_view op, Device device) {
  if (device.is_cpu()) return kCPU;
  if (count() == 0) fail("{}: the device {} is not available: {}", op, device, absence());
  if (device.index() >= count()) fail("{}: there is no device {}; the last is cuda:{}", op, device, count() - 1);
  return {kCUDA, device.has_index() ? device.index() : DeviceIndex{0}};
}

namespace cuda {

DeviceIndex device_count() { return gpu::count(); }
bool is_available() { return device_count() > 0; }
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
