// Devices and their contexts. Even ones are like an H100, odd ones like an A100.
#include <cstdio>
#include <cstdlib>
#include <map>

#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/launch_limits.h"

namespace emulator {
namespace {

struct Context {
  static constexpr const char* kName = "context";
  int device;
};
using Contexts = Handles<CUcontext, Context>;

int device_count = 0;  // Until cuInit succeeds.
size_t capacity = 0;
auto& primary_contexts = *new std::map<int, CUcontext>;

// It has no destructor, so that it still works while the thread's other variables are destroyed.
constexpr int kDeepestStack = 64;
thread_local struct {
  CUcontext contexts[kDeepestStack];
  int depth;
} stack;

long long setting(const char* name, long long otherwise) {
  const char* text = std::getenv(name);
  if (!text || !*text) return otherwise;
  char* end = nullptr;
  const long long value = std::strtoll(text, &end, 10);
  if (*end || value < 0) misuse("%s is \"%s\", and must be a whole number", name, text);
  return value;
}

void require_device(int device) {
  require(device >= 0 && device < device_count, CUDA_ERROR_INVALID_DEVICE, "there is no such device");
}

int attribute_of(int device, CUdevice_attribute attribute) {
  const bool hopper = architecture_of(device) == 90;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture_of(device) / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture_of(device) % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return hopper ? 132 : 108;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMostThreads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return kLargestBlock.x;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kLargestBlock.y;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kLargestBlock.z;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kLargestGrid.x;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return kLargestGrid.y;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kLargestGrid.z;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kMostSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (hopper ? 227 : 163) * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return (hopper ? 228 : 164) * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return (hopper ? 50 : 40) << 20;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return CU_COMPUTEMODE_DEFAULT;
    default: misuse("cuDeviceGetAttribute: attribute %d is not emulated", attribute);
  }
}

}  // namespace

void require_initialized() { require(device_count > 0, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded"); }

int device_of(CUcontext handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT, "the context is null");
  return Contexts::get(handle)->device;
}

int current_device() { return stack.depth > 0 ? device_of(stack.contexts[stack.depth - 1]) : -1; }

int context() {
  require(stack.depth > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return current_device();
}

int architecture_of(int device) {
  return device == 0 ? static_cast<int>(setting("EMULATED_FIRST_SM", 90)) : device % 2 == 0 ? 90 : 80;
}

size_t capacity_of_device() { return capacity; }

extern "C" {

CUresult cuInit(unsigned flags) {
  const std::lock_guard lock(driver_mutex());
  return status_of<CUresult>(__func__, [&] {
    inject_failure("cuInit");
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (device_count > 0) return;
    capacity = setting("EMULATED_GPU_BYTES", 2LL << 30);
    device_count = static_cast<int>(setting("EMULATED_GPUS", 2));
    if (device_count == 0) refuse(CUDA_ERROR_NO_DEVICE);
  });
}

CUresult cuDriverGetVersion(int* version) {
  const std::lock_guard lock(driver_mutex());
  return status_of<CUresult>(__func__, [&] {
    inject_failure("cuDriverGetVersion");
    output(version) = CUDA_VERSION;
  });
}

CUresult cuDeviceGetCount(int* count) {
  return driver_call(__func__, [&] { output(count) = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call(__func__, [&] {
    require_device(ordinal);
    output(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return driver_call(__func__, [&] {
    require_device(device);
    require(name && length > 0, CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    std::snprintf(name, length, "Emulated sm_%d", architecture_of(device));
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return driver_call(__func__, [&] {
    require_device(device);
    output(value) = attribute_of(device, attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return driver_call(__func__, [&] {
    require_device(device);
    CUcontext& primary = primary_contexts[device];
    if (!primary) primary = Contexts::add(std::make_shared<Context>(Context{device}));
    output(handle) = primary;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return driver_call(__func__, [&] { output(handle) = stack.depth > 0 ? stack.contexts[stack.depth - 1] : nullptr; });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return driver_call(__func__, [&] {
    device_of(handle);
    if (stack.depth == kDeepestStack) misuse("cuCtxPushCurrent: %d contexts were pushed and not popped", stack.depth);
    stack.contexts[stack.depth++] = handle;
  });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return driver_call(__func__, [&] {
    context();
    --stack.depth;
    if (handle) *handle = stack.contexts[stack.depth];
  });
}

}  // extern "C"
}  // namespace emulator
