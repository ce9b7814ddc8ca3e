#pragma once

#include <cuda.h>

#include "astern/core/device.h"
#include "core/cuda/library.h"
#include "core/function_ref.h"

namespace astern::cuda {

/// The stream of all the library's work; see core/gpu.h. LibTorch's default is the same, so a user's own kernels are
/// ordered as they were there.
inline constexpr CUstream kStream = nullptr;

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
  ASTERN_IMPORT(cuGetErrorName);
  ASTERN_IMPORT(cuGetErrorString);
  ASTERN_IMPORT(cuGraphDestroy);
  ASTERN_IMPORT(cuGraphExecDestroy);
  ASTERN_IMPORT(cuGraphInstantiateWithFlags);
  ASTERN_IMPORT(cuGraphLaunch);
  ASTERN_IMPORT(cuInit);
  ASTERN_IMPORT(cuLaunchKernel);
  ASTERN_IMPORT(cuMemAlloc);
  ASTERN_IMPORT(cuMemFree);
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
};

/// Loaded and initialised. Throws an `Error` if it cannot be.
const Driver& driver();

/// A GPU that is in use.
struct Gpu {
  Device device;
  CUcontext context;  // The primary one, which the CUDA runtime uses too.
  int architecture;   // Such as 90, for sm_90.
};

/// `device` is resolved. The reference lasts.
const Gpu& gpu_of(Device device);

/// While one exists, this thread's calls go to that GPU.
class OnGpu {
 public:
  [[nodiscard]] explicit OnGpu(const Gpu& gpu);
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu();

 private:
  bool has_pushed_ = false;
};

/// For destructors: calls `undo` on that GPU. A failure becomes a warning, unless the process is ending or is a fork.
void clean_up(const Gpu& gpu, FunctionRef<void()> undo) noexcept;

inline CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

}  // namespace astern::cuda
