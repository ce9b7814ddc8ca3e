#pragma once

#include <memory>
#include <vector>

#include "core/allocator.h"
#include "kernels/backend.h"
#include "kernels/cuda/function.h"

namespace astern::kernels::cuda {

/// A kernel's arguments may not be larger.
inline constexpr size_t kMostArgumentBytes = 32764;

/// Where kernels note the first op that faults. Whoever changes `op` from 0, atomically, writes the operands.
struct Fault {
  uint64_t op;  // The `Op`, which is never `kCopy`.
  int64_t first, second;
};

/// Receives the launches of some kernels, and either runs them or sends them to a graph capture. It keeps alive all
/// that they need apart from their buffers, so a queue that has captured must last as long as its graph. Its GPU must
/// be current while it is used.
class Queue {
 public:
  explicit Queue(const Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  CUstream stream() const { return stream_; }
  /// Sends what follows to a stream that is capturing.
  void capture_on(CUstream stream) { stream_ = stream; }

  struct Grid {
    unsigned x = 1, y = 1, z = 1;
  };
  /// `arguments` is the kernel's struct, which is copied.
  void launch(const std::shared_ptr<const Function>& function, Grid blocks, Grid threads, const void* arguments);

  /// Uninitialised memory on the GPU, aligned to 256 bytes, that is the current kernel's own. Null for no bytes.
  void* scratch(int64_t bytes);
  /// Ends the current kernel, so that the next can reuse its scratch memory.
  void end_kernel() { num_lent_ = 0; }

  /// Returns the address, on the GPU, at which kernels note a fault. The first call allocates it, and queues its
  /// clearing.
  Fault* fault();
  /// If `fault` has been called, this waits for the GPU, and throws the `Error` for any fault that was noted.
  void check_fault() const;

 private:
  memory::Block allocate(int64_t bytes) const;

  const Gpu& gpu_;
  CUstream stream_ = kStream;
  std::vector<std::shared_ptr<const Function>> captured_;
  std::vector<memory::Block> scratch_;  // The first `num_lent_` blocks belong to the current kernel.
  size_t num_lent_ = 0;
  memory::Block fault_;
};

class GpuKernel : public Kernel {
 public:
  explicit GpuKernel(const Gpu& gpu) : gpu_(gpu) {}

  /// Returns once the work is queued, unless it can fault or a profiler is timing it.
  void run(ArrayRef<Buffer> buffers) const final;

  /// Queues the kernel's launches in a way that a graph can capture: it must neither wait for the GPU nor copy from the
  /// host, and may take memory only from the queue. It may call `enqueue` on other kernels.
  virtual void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const = 0;
  virtual bool can_fault() const { return false; }

 private:
  const Gpu& gpu_;
};

/// For work with no elements.
class NoOpKernel final : public GpuKernel {
 public:
  using GpuKernel::GpuKernel;
  void enqueue(Queue& /*queue*/, ArrayRef<Buffer> /*buffers*/) const override {}
};

}  // namespace astern::kernels::cuda
