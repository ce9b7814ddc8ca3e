// What the library needs of GPUs, kernels apart. All its work on one GPU goes to that GPU's default stream, in the
// order of the calls from whatever thread. So memory may be reused as soon as the last work on it has been queued.
#pragma once

#include <cstdint>
#include <string_view>

#include "astern/core/device.h"

namespace astern::gpu {

/// As `cuda::device_count()`.
DeviceIndex count();
/// Why that GPU cannot be used. Empty if it can, or if all that is wrong is that there are fewer.
std::string_view absence(DeviceIndex index = 0);
bool has_cudnn();

/// The one name that tensors have for a device: `cpu`, or `cuda:N`. Throws, naming `op` and what is missing, unless
/// tensors can be made there.
Device resolve(std::string_view op, Device device);

// The devices below are resolved.

/// Null if the device has no room. It is slow: see `memory::Block`.
void* allocate(Device device, int64_t bytes);
/// Waits for the device, and then frees. It does nothing once the driver has shut down, or in a forked child.
void release(Device device, void* data);

/// Between any two devices, after all the work that they have been given. Host memory is read, or written, before this
/// returns.
void copy(Device to_device, void* to, Device from_device, const void* from, int64_t bytes);

/// The GPU in whose memory `data` lies, or else the CPU. `device` is any GPU.
Device owner_of(const void* data, Device device);

/// Waits for all the work that the library has queued there.
void synchronize(Device device);

}  // namespace astern::gpu
