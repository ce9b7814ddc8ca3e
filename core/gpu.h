// All that the library needs of GPUs, except kernels. All its work on one GPU goes to that GPU's default stream, in the
// order of the calls from whatever thread. So memory may be reused as soon as the last work on it has been queued.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "astern/core/device.h"

namespace astern::gpu {

/// As `cuda::device_count()`.
DeviceIndex count();
/// Why the GPU with this index cannot be used. Empty if it can be, and also if there are usable GPUs and the index is
/// merely past the last.
std::string_view unavailable_reason(DeviceIndex index = 0);
bool has_cudnn();

/// The user's switches for TF32, which each launch reads.
inline constinit std::atomic<bool> tf32_in_products = false, tf32_in_convolutions = false;

/// Returns the resolved form of a device, which is the only form that tensors hold: `cpu`, or `cuda:N` with an index.
/// Throws, naming `op` and what is missing, unless tensors can be made there.
Device resolve(std::string_view op, Device device);

// The functions below take only resolved devices.

/// Allocates from the driver, or returns null if the device has no room. It is slow, so use `memory::Block`, which
/// caches.
void* allocate(Device device, int64_t bytes);
/// Waits for the device, and then frees. It does nothing once the driver has shut down, or in a forked child.
void release(Device device, void* data);

/// Copies between any two devices, after all the work that is queued on them. Host memory is read, or written, before
/// this returns.
void copy(Device to_device, void* to, Device from_device, const void* from, int64_t bytes);

/// The GPU in whose memory `data` lies, or else the CPU. `device` is any GPU.
Device owner_of(const void* data, Device device);

/// Waits for all the work that the library has queued there.
void synchronize(Device device);

}  // namespace astern::gpu
