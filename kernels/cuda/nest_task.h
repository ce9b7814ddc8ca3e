// A task is all that the code of a nest is told in order to run on one set of buffers: their addresses, the extents and
// strides, and the shape of the launch. The struct's declaration in the kernel's source and the words that fill it are
// both made here, so that they agree.
#pragma once

#include <string>

#include "kernels/cuda/launch_shape.h"
#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

using Words = SmallVector<uint64_t, 64>;

/// The CUDA C++ that declares the kernel's own `NestTask`.
std::string task_source(const Structure& structure);
size_t task_words(const Structure& structure);

struct NestTask {
  const Arrangement& arrangement;
  const LaunchShape& shape;
  ArrayRef<Buffer> buffers;
  void* partials = nullptr;
  Fault* fault = nullptr;
  int64_t first_block = 0;  // In a table of tasks, the first block of the grid that runs this one.
  // Where the task's words will lie on the GPU. It is needed only if `needs_device_address`.
  const void* device_address = nullptr;
};

/// Whether a buffer that is on the host feeds a load that the code treats as moving, which can happen when the nest has
/// one point. Such a load reads through a pointer, which must then point to the element's copy within the task.
bool needs_device_address(const Structure& structure, ArrayRef<Buffer> buffers);

/// Appends the task's words. Buffers that are on the host are read now.
void append_task(const NestTask& task, Words& words);

}  // namespace astern::kernels::cuda
