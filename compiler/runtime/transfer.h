#pragma once

#include "core/gpu.h"
#include "kernels/backend.h"

namespace astern::compiler {

/// Copies its first buffer to its second, on another device. It belongs to no back end.
class TransferKernel final : public kernels::Kernel {
 public:
  TransferKernel(Device from, Device to, int64_t bytes) : from_(from), to_(to), bytes_(bytes) {}

  void run(ArrayRef<kernels::Buffer> buffers) const override {
    gpu::copy(to_, buffers[1].data, from_, buffers[0].data, bytes_);
  }

 private:
  Device from_, to_;
  int64_t bytes_;
};

}  // namespace astern::compiler
