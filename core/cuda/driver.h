#pragma once

#include <cuda.h>

#include "astern/core/device.h"
#include "core/cuda/library.h"
#include "core/function_ref.h"

namespace astern::cuda {

/// The stream of all the library's work; see core/gpu.h. LibTorch's default is the same, so a user's own kernels are
/// ordered as they were there.
inline constexpr CUstream kStream = nullptr;

/// The functions of the driver's API that the library calls, found at run time.
struct Driver {
  /// Throws an `Error` that names the call and the status.
  void check(CUresult status, const char* call) const;

  const Library library{"the NVIDIA driver", "cuda", 1};
  ASTERN_IMPORT(cuCtxGetCurrent);
  ASTERN_IMPORT(cuCtxPopCurrent);
  ASTERN_IMPORT(cuCtxPushCurrent);
  ASTERN_IMPORT(cuDeviceGet);
  ASTERN_IMPORT(cuDeviceGetAttribute);
  ASTERN_IMPORT(cuDeviceGetCount);
  ASTERN_IMPORT(cuDevicePrimaryCtxRetain);
  ASTERN_IMPORT(cuDriverGetVersion);
  ASTERN_IMPORT(cuEventCreate);
  ASTERN_IMPORT(cuEventDestroy);
  ASTERN_IMPORT(cuEventQuery);
  ASTERN_IMPORT(cuEventRecord);
  ASTERN_IMPORT(cuEventSynchronize);
  ASTERN_IMPORT(cuGetErrorName);
  ASTERN_IMPORT(cuGetErrorString);
  ASTERN_IMPORT(cuGraphDestroy);
  ASTERN_IMPORT(cuGraphExecDestroy);
  ASTERN_IMPORT(cuGraphInstantiateWithFlags);
  ASTERN_IMPORT(cuGraphLaunch);
  ASTERN_IMPORT(cuInit);
  ASTERN_IMPORT(cuLaunchKernel);
  ASTERN_IMPORT(cuMemAlloc);
  ASTERN_IMPORT(cuMemAllocHost);
  ASTERN_IMPORT(cuMemFree);
  ASTERN_IMPORT(cuMemGetInfo);
  ASTERN_IMPORT(cuMemcpyDtoDAsync);
  ASTERN_IMPORT(cuMemcpyDtoH);
  ASTERN_IMPORT(cuMemcpyHtoDAsync);
  ASTERN_IMPORT(cuMemcpyPeer);
  ASTERN_IMPORT(cuMemsetD8Async);
  ASTERN_IMPORT(cuModuleGetFunction);
  ASTERN_IMPORT(cuModuleLoadData);
  ASTERN_IMPORT(cuModuleUnload);
  ASTERN_IMPORT(cuPointerGetAttributes);
  ASTERN_IMPORT(cuStreamBeginCapture);
  ASTERN_IMPORT(cuStreamCreate);
  ASTERN_IMPORT(cuStreamDestroy);
  ASTERN_IMPORT(cuStreamEndCapture);
  ASTERN_IMPORT(cuStreamSynchronize);
  ASTERN_IMPORT(cuStreamWaitEvent);
};

/// Whether this process was forked after the driver had begun to start. The driver does not survive that, and its locks
/// and those of NVIDIA's libraries may be held for ever, so none of them may be called.
bool is_driver_inherited();
inline constexpr char kInheritedDriver[] = "a forked process cannot use a GPU if its parent had started CUDA";

/// Returns the driver, which the first call loads and initialises. Throws an `Error` if that fails, or if
/// `is_driver_inherited()`.
const Driver& driver();

/// Whether the driver, which has been started, can no longer be used: it is inherited, or has shut down at exit.
bool is_driver_gone();

/// A GPU's architecture, such as 90 for sm_90. Asking does not create a context.
int architecture_of(DeviceIndex index);

/// A GPU that is in use.
struct Gpu {
  Device device;
  CUcontext context;  // The primary context, which the CUDA runtime uses too.
  int architecture;   // Such as 90, for sm_90.
};

/// Opens the GPU on first use. `device` must be resolved, and the result is never destroyed. Throws an `Error` if the
/// driver is inherited.
const Gpu& gpu_of(Device device);

/// Makes a GPU's context current on this thread until the guard is destroyed.
class OnGpu {
 public:
  [[nodiscard]] explicit OnGpu(const Gpu& gpu);
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu();

 private:
  bool has_pushed_ = false;
};

/// For destructors: calls `undo` on that GPU. It does nothing if the driver is gone, and a failure becomes a warning.
void clean_up(const Gpu& gpu, FunctionRef<void()> undo) noexcept;

inline CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

}  // namespace astern::cuda
