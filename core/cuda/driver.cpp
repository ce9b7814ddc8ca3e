#include "core/cuda/driver.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <limits>
#include <memory>

#include "core/check.h"
#include "core/fork.h"
#include "core/log.h"

namespace astern::cuda {
namespace {

std::atomic<pid_t> started_in = 0;  // The process that has begun to start the driver.

void refuse_if_inherited() {
  if (is_driver_inherited()) fail("CUDA: {}", kInheritedDriver);
}

std::unique_ptr<const Driver> start_driver() {
  auto started = std::make_unique<const Driver>();
  int version = 0;
  ASTERN_CALL(*started, cuDriverGetVersion, &version);
  // Within a major version, a driver runs the machine code of later compilers too. Large arguments came with 12.1.
  const int needed = std::max(CUDA_VERSION / 1000 * 1000, 12010);
  if (version < needed) {
    fail("the NVIDIA driver is for CUDA {}.{}, and this build needs {}.{} or later", version / 1000,
         version % 1000 / 10, needed / 1000, needed % 1000 / 10);
  }
  started_in = getpid();
  ASTERN_CALL(*started, cuInit, 0);
  return started;
}

CUdevice handle_of(DeviceIndex index) {
  CUdevice handle = 0;
  ASTERN_CALL(driver(), cuDeviceGet, &handle, index);
  return handle;
}

std::unique_ptr<const Gpu> open_gpu(Device device) {
  CUcontext context = nullptr;
  ASTERN_CALL(driver(), cuDevicePrimaryCtxRetain, &context, handle_of(device.index()));
  return std::make_unique<const Gpu>(Gpu{device, context, architecture_of(device.index())});
}

}  // namespace

void Driver::check(CUresult status, const char* call) const {
  if (status == CUDA_SUCCESS) return;
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(fmt::format("CUDA: {} failed: out of memory", call));
  const char *name = nullptr, *meaning = nullptr;
  if (cuGetErrorName(status, &name) != CUDA_SUCCESS || cuGetErrorString(status, &meaning) != CUDA_SUCCESS) {
    fail("CUDA: {} failed with status {}", call, static_cast<int>(status));
  }
  fail("CUDA: {} failed with {}: {}", call, name, meaning);
}

bool is_driver_inherited() { return is_forked_child() && started_in != 0 && started_in != getpid(); }

const Driver& driver() {
  refuse_if_inherited();
  static const Driver& instance = *start_driver().release();
  return instance;
}

bool is_driver_gone() {
  CUcontext current = nullptr;
  return is_driver_inherited() || driver().cuCtxGetCurrent(&current) == CUDA_ERROR_DEINITIALIZED;
}

int architecture_of(DeviceIndex index) {
  const auto attribute = [handle = handle_of(index)](CUdevice_attribute which) {
    int value = 0;
    ASTERN_CALL(driver(), cuDeviceGetAttribute, &value, which, handle);
    return value;
  };
  return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

const Gpu& gpu_of(Device device) {
  refuse_if_inherited();
  static std::array<std::atomic<const Gpu*>, std::numeric_limits<DeviceIndex>::max() + 1> gpus;
  ASTERN_ASSERT(device.is_cuda() && device.has_index());
  std::atomic<const Gpu*>& slot = gpus[device.index()];
  const Gpu* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  std::unique_ptr<const Gpu> opened = open_gpu(device);
  return slot.compare_exchange_strong(known, opened.get()) ? *opened.release() : *known;
}

OnGpu::OnGpu(const Gpu& gpu) {
  CUcontext current = nullptr;
  ASTERN_CALL(driver(), cuCtxGetCurrent, &current);
  if (current == gpu.context) return;
  ASTERN_CALL(driver(), cuCtxPushCurrent, gpu.context);
  has_pushed_ = true;
}

OnGpu::~OnGpu() {
  CUcontext popped = nullptr;
  if (!has_pushed_ || is_driver_inherited()) return;
  if (const CUresult status = driver().cuCtxPopCurrent(&popped); status != CUDA_SUCCESS) {
    logging::warn(logging::Channel::kKernels,
                  fmt::format("CUDA: cuCtxPopCurrent failed with status {}", static_cast<int>(status)));
  }
}

void clean_up(const Gpu& gpu, FunctionRef<void()> undo) noexcept {
  if (is_driver_gone()) return;
  try {
    const OnGpu on(gpu);
    undo();
  } catch (const std::exception& error) {
    logging::warn(logging::Channel::kKernels, error.what());
  }
}

}  // namespace astern::cuda
