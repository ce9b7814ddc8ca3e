// What every function of the driver does first, and the state that they all share.
#pragma once

#include <cuda.h>

#include <mutex>

#include "test/cuda/emulator/refusal.h"

namespace emulator {

/// Guards all of the driver's state, and is held while work runs.
std::recursive_mutex& driver_mutex();

/// Refuses if `emulator_fail` asked for this call to fail.
void inject_failure(const char* function);

void require_initialized();

/// A device has one context, its primary one, so the device's number stands for it. Refuses if none is current.
int context();
int device_of(CUcontext handle);

/// 90 for sm_90.
int architecture_of(int device);
size_t capacity_of_device();

struct Counts {
  long long kernel_launches, graph_launches, graph_instantiations, allocations, frees, synchronizations;
};
extern Counts counts;

template <class Body>
CUresult driver_call(const char* function, const Body& body) {
  const std::lock_guard lock(driver_mutex());
  return status_of<CUresult>(function, [&] {
    inject_failure(function);
    require_initialized();
    body();
  });
}

template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, CUDA_ERROR_INVALID_VALUE, "the pointer for the result is null");
  return *pointer;
}

}  // namespace emulator
