// A kernel that is loaded into this process, and how it is run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "test/cuda/emulator/image.h"
#include "test/cuda/emulator/launch_limits.h"

namespace emulator {

struct Span {
  uintptr_t start = 0;
  size_t bytes = 0;

  bool contains(uintptr_t address, size_t count) const {
    return address - start < bytes && count <= bytes - (address - start);
  }
};

struct Kernel {
  Kernel(const ImageHeader& header, std::string_view object);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  size_t shared_bytes() const;

  ImageHeader header;
  void* library;
  void (*entry)(const void* arguments);
  const char* name;          // That of the NVRTC program.
  std::vector<Span> shared;  // The __shared__ variables, between which there are gaps.
  Span constants;            // All of the library that comes before them.
};

/// Runs the whole grid. The caller holds the driver's mutex.
void run_grid(const Kernel& kernel, int device, Dim3 grid, Dim3 block, Span arguments);

/// What the thread of a kernel that is running now may touch, beside device memory.
struct Running {
  const Kernel* kernel;
  int device;
  Span arguments;
  Span stack;
};
extern Running running;

/// Kernels know these as threadIdx, blockIdx, blockDim and gridDim.
struct Place {
  Dim3 thread, block, block_size, grid_size;
};
extern "C" Place emulator_place;

/// Reports what the running thread did, with its place in the grid, and aborts.
[[noreturn, gnu::format(printf, 1, 2)]] void kernel_fault(const char* format, ...);

}  // namespace emulator
