// core/gpu.h in a build without CUDA, where no device but the CPU can be resolved.
#include <cstring>

#include "core/check.h"
#include "core/gpu.h"

namespace astern::gpu {

DeviceIndex count() { return 0; }
std::string_view unavailable_reason(DeviceIndex /*index*/) {
  return "astern was built without CUDA; build it again where the toolkit is installed";
}
bool has_cudnn() { return false; }

void* allocate(Device /*device*/, int64_t /*bytes*/) { fail("{}", unavailable_reason()); }
void release(Device /*device*/, void* /*data*/) { fail("{}", unavailable_reason()); }
Device owner_of(const void* /*data*/, Device /*device*/) { return kCPU; }
void synchronize(Device /*device*/) { fail("{}", unavailable_reason()); }

void copy(Device to_device, void* to, Device from_device, const void* from, int64_t bytes) {
  ASTERN_ASSERT(to_device.is_cpu() && from_device.is_cpu());
  if (bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace astern::gpu
